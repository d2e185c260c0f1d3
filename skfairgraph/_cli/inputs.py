"""From the options to a graph, and to its positive class."""

from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._compose.wrapped import estimators_within
from .._io.tables.numbers import TRUTH_OR_DIGIT
from .._io.tables.table import fold
from ..datasets import read_graph

# The options that read_graph takes under the same names.
_OF_FILES = [
    *("source", "target", "weight", "layout", "missing", "decimal", "date_order", "encoding"),
    *("sheet", "edge_sheet"),
]
_OF_FIRST_TABLE = [
    *("label", "sensitive", "id", "drop", "categorical", "numeric", "include_sensitive"),
    *("unlabelled", "min_count", "repeats", "directed", "similarity"),
]


def _read(options: Namespace, names: list[str], **more: Any) -> Bunch:
    given = {name: getattr(options, name) for name in [*_OF_FILES, *names]}
    return read_graph(options.nodes, options.edges, **given, **more)


def read_training_data(options: Namespace) -> Bunch:
    return _read(options, _OF_FIRST_TABLE)


def read_for_model(options: Namespace) -> tuple[Bunch, Bunch]:
    """The saved model with its encoder, and the tables as that encoder reads them."""
    from .._io.model_file import load_model  # the commands without a model start faster without it

    saved = load_model(options.model, trusted=options.trusted)
    if saved.encoder is None:
        raise ValueError(
            f"{options.model} does not say how to read a table. Save the model with the encoder "
            "that read_graph returned."
        )
    data = _read(options, ["allow_empty"], encoder=saved.encoder)
    parts = estimators_within(saved.model)
    needs_edges = any(getattr(each, "has_edges_", False) and each.needs_edges() for each in parts)
    if needs_edges and not (options.edges or saved.encoder.similarity or data.graph.data.A.nnz):
        raise ValueError(
            "This model was fitted with edges, and needs them to predict. Pass --edges."
        )
    return saved, data


def positive_label(labels: Any, given: str | None) -> Any:
    """The class that the user named, or that is plainly positive; None for more than two."""
    by_text = {fold(str(each)): each for each in np.unique(labels).tolist()}
    if given is not None:
        if fold(given) not in by_text:
            raise ValueError(
                f"--positive {given} is not one of the labels {list(by_text.values())}."
            )
        return by_text[fold(given)]
    if len(by_text) > 2:
        return None
    meanings = {{**TRUTH_OR_DIGIT, "-1": 0}.get(text): each for text, each in by_text.items()}
    if set(meanings) != {0, 1}:
        raise ValueError(
            f"Which of the labels {list(by_text.values())} is the outcome that the gaps are about? "
            "Name it with --positive."
        )
    return meanings[1]
