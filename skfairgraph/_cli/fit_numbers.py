"""``skfairgraph fit``, for a label that is a number."""

import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

import skfairgraph as sfg

from .._models.description import describe_fitted
from .._tasks.wild_labels import describe_wild_labels, find_wild_labels
from .._utils.text import amount
from ..metrics import audit
from .arguments import FOR_CLASSES
from .fitting import Fitted, clusters_of, draw_clusters, split_rows, write_results
from .inputs import refuse_flags
from .outputs import audit_as_data

_FEWEST_LABELS = 10  # so that three are held out


def check_options(options: Namespace) -> None:
    refuse_flags(
        options,
        FOR_CLASSES,
        f"the label {options.label!r} is a number. --lam sets how far the gap in means is closed",
    )


def fit_and_write(options: Namespace, data: Bunch, folder: Path) -> Fitted:
    G, y = data.graph, data.target
    is_wild = np.zeros(len(y), dtype=bool) if options.keep_wild_labels else _find_wild(data)
    train, test = (rows[~is_wild[rows]] for rows in _split(data, options))
    model = sfg.FairGNNRegressor(
        keep_wild_labels=True,  # they are set aside already, among the held-out rows too
        verbose=not options.quiet,
        random_state=options.seed,
    )
    if options.lam is not None:
        model.set_params(lam=options.lam)
    training = G.hide_groups(test)[train], y[train], clusters_of(data, train)
    held_out, clusters = (G[test], y[test]), clusters_of(data, test)
    _fit(model, *training)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # this is a yardstick, and not the user's model
        plain = audit(_fit(clone(model).set_params(lam=0), *training), *held_out, groups=clusters)
    result = audit(model, *held_out, groups=clusters)._out_of_sample()
    write_results(options, data, model, (result, plain), (train, test), folder)

    description = describe_fitted(model)
    summary = {
        "description": description,
        "n_held_out": len(test),
        **audit_as_data(result),
        "plain": audit_as_data(plain),
    }
    gap = amount(plain.gaps.loc["delta_mean", "value"])
    yardstick = f"With no regard to fairness, R² is {plain.r2:.3f} and the gap in means {gap}."
    return Fitted(summary, result, [description, yardstick])


def _fit(model: Any, G: Any, y: np.ndarray, clusters: np.ndarray | None) -> Any:
    if clusters is None:
        return model.fit(G, y)
    # Validation rows from the training clusters would reward a network that memorises them.
    is_held = draw_clusters(clusters, model.validation_fraction, model.random_state)
    return model.fit(G[~is_held], y[~is_held], validation=(G[is_held], y[is_held]))


def _find_wild(data: Bunch) -> np.ndarray:
    """Which labels are far beyond all others. They are named in a warning and in the summary."""
    G, y = data.graph, np.asarray(data.target)
    is_wild = find_wild_labels(y, G.data.X, G.nodes)
    if is_wild.any():
        note = describe_wild_labels(y[is_wild], G.node_ids[is_wild])
        data.summary = [*data.summary, note]
        warnings.warn(f"{note} If they are right, pass --keep-wild-labels.", stacklevel=2)
    return is_wild


def _split(data: Bunch, options: Namespace) -> list[np.ndarray]:
    if len(data.target) < _FEWEST_LABELS:
        raise ValueError(
            f"{options.label!r} is filled in for only {len(data.target)} rows, and a number needs "
            f"{_FEWEST_LABELS}."
        )
    return split_rows(options, data)
