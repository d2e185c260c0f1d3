"""``skfairgraph fit``, for a label that is a number."""

import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.utils import Bunch

import skfairgraph as sfg

from .._io.tables.split import HELD_OUT_SHARE
from .._models.description import describe_fitted
from .._utils.text import amount
from ..metrics import audit
from .arguments import FOR_CLASSES
from .audit import describe
from .fitting import stated_split, write_results
from .inputs import refuse_flags

_FEWEST_LABELS = 10  # so that three are held out


def check_options(options: Namespace) -> None:
    refuse_flags(
        options,
        FOR_CLASSES,
        f"the label {options.label!r} is a number. --lam sets how far the gap in means is closed",
    )


def fit_and_write(options: Namespace, data: Bunch, files: list[Path]) -> tuple[dict, list[Any]]:
    """The summary for ``--json``, and the audit and the paragraphs for the terminal."""
    G, y = data.graph, data.target
    train, test = _split(data, options)
    model = sfg.FairGNNRegressor(
        keep_wild_labels=options.keep_wild_labels,
        verbose=not options.quiet,
        random_state=options.seed,
    )
    if options.lam is not None:
        model.set_params(lam=options.lam)
    training, held_out = (G.hide_groups(test)[train], y[train]), (G[test], y[test])
    model.fit(*training)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # this is a yardstick, and not the user's model
        plain = audit(clone(model).set_params(lam=0).fit(*training), *held_out)
    result = audit(model, *held_out)._out_of_sample()
    write_results(options, data, model, (result, plain), (train, test), files)

    description = describe_fitted(model)
    summary = {"description": description, "n_held_out": len(test), **describe(result)}
    gap = amount(plain.gaps.loc["delta_mean", "value"])
    yardstick = f"With no regard to fairness, R² is {plain.r2:.3f} and the gap in means {gap}."
    return {**summary, "plain": describe(plain)}, [result, description, yardstick]


def _split(data: Bunch, options: Namespace) -> list[np.ndarray]:
    if len(data.target) < _FEWEST_LABELS:
        raise ValueError(
            f"{options.label!r} is filled in for only {len(data.target)} rows, and a number needs "
            f"{_FEWEST_LABELS}."
        )
    if options.split is not None:
        return stated_split(data)
    rows = np.arange(len(data.target))
    return train_test_split(rows, test_size=HELD_OUT_SHARE, random_state=options.seed)
