"""From the options to a graph, and to its positive class."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._compose.wrapped import estimators_within
from .._graph import Graph
from .._graph.operators import count_edges_into
from .._io.read_graph import read_graph
from .._io.tables.encoder import ColumnEncoder
from .._io.tables.numbers import TRUTH_OR_DIGIT
from .._io.tables.table import fold
from .._utils.arguments import argument

# The options that read_graph takes under the same names.
_OF_FILES = [
    *("source", "target", "weight", "layout", "missing", "decimal", "date_order", "encoding"),
    *("sheet", "edge_sheet"),
]
_OF_FIRST_TABLE = [
    *("label", "task", "sensitive", "id", "drop", "categorical", "numeric", "include_sensitive"),
    *("unlabelled", "min_count", "repeats", "directed", "similarity"),
]
_OF_LATER_TABLE = ["unlabelled", "allow_empty"]
_FEWEST_CLUSTERS = 10  # three to hold out, and enough for five folds


def _read(options: Namespace, names: list[str], **more: Any) -> Bunch:
    given = {name: getattr(options, name) for name in [*_OF_FILES, *names]}
    return read_graph(options.nodes, options.edges, **given, **more)


def read_training_data(options: Namespace) -> Bunch:
    split = getattr(options, "split", None)
    data = _read(options, _OF_FIRST_TABLE, split=split, cluster=options.cluster)
    _check_clusters(data)
    return data


def _check_clusters(data: Bunch) -> None:
    if data.clusters is not None and (n := len(np.unique(data.clusters))) < _FEWEST_CLUSTERS:
        raise ValueError(
            f"--cluster leaves {n} clusters of labelled rows, and cross-validation needs "
            f"{_FEWEST_CLUSTERS}. To test on a whole town or school, leave --cluster out, and run "
            "fit with --split COLUMN=VALUE."
        )


def read_links(options: Namespace, recipe: ColumnEncoder) -> Graph:
    """The table's nodes and their edges, without reading any other column."""
    bare = ColumnEncoder(None, [], recipe.id, missing=recipe.missing)
    return _read(options, [], encoder=bare).rows


def describe_files(options: Namespace) -> str:
    kinds = "nodes", "edges", "context", "context_edges", "predictions"
    paths = filter(None, (getattr(options, each, None) for each in kinds))
    return f"Files: {', '.join(Path(each).name for each in paths)}"


def read_for_model(options: Namespace) -> tuple[Bunch, Bunch]:
    """The saved model with its encoder, and the tables as that encoder reads them."""
    from .._io.model_file import load_model  # the commands without a model start faster without it

    saved = load_model(options.model, trusted=options.trusted)
    if not hasattr(saved.model, "predict"):
        raise ValueError(f"{options.model} holds no model that predicts.")
    if saved.encoder is None:
        raise ValueError(
            f"{options.model} does not say how to read a table. Save the model with the encoder "
            "that read_graph returned."
        )
    context = _read_context(options, saved.encoder)
    # predict has no such flag, so it must make no guess that would need one.
    cluster = getattr(options, "cluster", None if saved.encoder.cluster else False)
    data = _read(options, _OF_LATER_TABLE, encoder=saved.encoder, context=context, cluster=cluster)
    parts = estimators_within(saved.model)
    needs_edges = any(getattr(each, "has_edges_", False) and each.needs_edges() for each in parts)
    if needs_edges and not saved.encoder.similarity:
        _require_edges(options, data.rows, context)
    return saved, data


def _read_context(options: Namespace, encoder: ColumnEncoder) -> Graph | None:
    if options.context is None:
        if options.context_edges is not None:
            raise ValueError("--context-edges needs the people whom they link. Pass --context.")
        return None
    files = Namespace(**{**vars(options), "nodes": options.context, "edges": options.context_edges})
    for sheet, name in [("sheet", "nodes"), ("edge_sheet", "edges")]:
        if len({Path(getattr(each, name) or "").suffix for each in (options, files)}) > 1:
            setattr(files, sheet, None)  # it is a sheet of the other file alone
    return _read(files, _OF_LATER_TABLE, encoder=encoder, cluster=False).rows


def _require_edges(options: Namespace, rows: Graph, context: Graph | None) -> None:
    if not (options.edges or count_edges_into(rows.data.links, rows.nodes).any()):
        raise ValueError(
            "This model was fitted with edges, and needs them to predict. Pass --edges."
        )
    if context is not None and not (options.context_edges or rows.whole[: len(context)].A.nnz):
        raise ValueError(
            "This model also reads the links among the people of --context, and there are none. "
            "Pass --context-edges."
        )


def refuse_flags(options: Namespace, names: list[str], reason: str) -> None:
    """Raise if any of these options was given, since to ignore it would mislead."""
    flags = []
    for name in names:
        value = getattr(options, name)
        if value is False and name == "infer_groups":  # other switches are False if left out
            flags.append(argument(name, False))
        elif value is not None and value is not False:
            flags.append(argument(name))
    if flags:
        raise ValueError(f"{', '.join(flags)} cannot be used, because {reason}.")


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
    truth = {**TRUTH_OR_DIGIT, "-1": 0}
    meanings = {truth.get(text): each for text, each in by_text.items()}
    if set(meanings) != {0, 1}:
        raise ValueError(
            f"Which of the labels {list(by_text.values())} is the outcome that the gaps are about? "
            "Name it with --positive."
        )
    return meanings[1]
