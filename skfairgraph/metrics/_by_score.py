"""What an audit reads from scores: their calibration, and the gaps at every cut-off."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from .._graph.arrays import check_length, from_foreign
from .._graph.categories import UNKNOWN
from ._confusion import GAP_RATES, RATIO, Confusion, judged_classes, ratio
from ._outcomes import Outcomes

_N_BANDS = 10  # of equal size, so that a rare outcome's scores do not all fall in one
_SELECTION_RATES = np.arange(1, 100) / 100

ClassScores = dict[int, np.ndarray]  # by the code of each judged class


def read_scores(y_score: Any, outcomes: Outcomes, columns: np.ndarray) -> ClassScores:
    """One column for the positive class, or one for each of the classes in ``columns``."""
    y_score, names = from_foreign(y_score), [*map(str, columns)]
    if isinstance(y_score, pd.DataFrame) and sorted(map(str, y_score)) == sorted(names):
        y_score = y_score.rename(columns=str)[names]
    scores = check_array(y_score, ensure_2d=False, dtype=float, input_name="y_score")
    check_length("y_score", len(scores), "y_pred", len(outcomes.true))
    if scores.size == len(scores) and outcomes.positive is not None:
        return {outcomes.positive: scores.ravel()}
    if scores.shape[1:] != (len(columns),):
        raise ValueError(
            f"y_score has the shape {scores.shape}. It needs a column for each of the classes "
            f"{columns.tolist()}, or to be the score of the one that pos_label names."
        )
    by_name = dict(zip(columns.tolist(), scores.T, strict=True))
    judged = list(enumerate(outcomes.classes.tolist()))[judged_classes(outcomes.positive)]
    return {code: by_name[name] for code, name in judged if name in by_name}


def for_each_class(
    make_table: Callable[[Outcomes, int, np.ndarray], pd.DataFrame],
    outcomes: Outcomes,
    scores: ClassScores,
) -> pd.DataFrame | None:
    """A table for the positive class, or else those of all classes, each against the rest."""
    tables = {outcomes.classes[at]: make_table(outcomes, at, each) for at, each in scores.items()}
    if not tables:
        return None
    table = pd.concat(tables, names=["class"])
    return table if outcomes.positive is None else table.droplevel("class")


def calibration(outcomes: Outcomes, label: int, scores: np.ndarray) -> pd.DataFrame:
    """The mean score and the actual rate of the labelled nodes, by group and band."""
    weights = outcomes.weights_or_ones
    nodes = outcomes.groups.known & (outcomes.true != UNKNOWN) & (weights > 0)
    cuts = np.quantile(scores, np.arange(1, _N_BANDS) / _N_BANDS, method="higher")
    bands = np.unique(cuts.searchsorted(scores, side="right"), return_inverse=True)[1]
    ends = pd.Series(scores).groupby(bands).agg(["min", "max"]).to_numpy()
    cells, places = np.unique(
        (outcomes.groups.codes * _N_BANDS + bands)[nodes], return_inverse=True
    )
    groups, bands = np.divmod(cells, _N_BANDS)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(places, (weights * values)[nodes]) / np.bincount(places, weights[nodes])

    columns = {
        "score_from": ends[bands, 0],
        "score_to": ends[bands, 1],
        "n": np.bincount(places),
        "predicted": mean(scores),
        "actual": mean(outcomes.true == label),
    }
    index = [outcomes.groups.names[groups], bands + 1]
    return pd.DataFrame(columns, pd.MultiIndex.from_arrays(index, names=["group", "band"]))


def by_cutoff(outcomes: Outcomes, label: int, scores: np.ndarray) -> pd.DataFrame:
    """The gaps where all nodes with a score of at least one cut-off are selected."""
    weights = outcomes.weights_or_ones
    order = np.argsort(-scores)
    reached = weights[order].cumsum()
    places = reached.searchsorted(_SELECTION_RATES * reached[-1] * (1 - 1e-9))
    cutoffs = np.unique(scores[order[places]])[::-1]
    # Count each node at the first cut-off that selects it, and add those up.
    firsts = np.searchsorted(-cutoffs, -scores)
    true = np.where(outcomes.true == UNKNOWN, 0, 1 + (outcomes.true == label))
    shape = len(outcomes.groups.names) + 1, 3, len(cutoffs) + 1
    cells = np.ravel_multi_index((outcomes.groups.codes + 1, true, firsts), shape)
    sums = np.bincount(cells, weights, np.prod(shape)).reshape(shape).cumsum(axis=2)
    selected, refused = sums[..., :-1], sums[..., -1:] - sums[..., :-1]
    confusion = Confusion(np.stack([refused, selected], axis=2), positive=1)
    columns = {
        "cutoff": cutoffs,
        "accuracy": ratio(confusion.matrix.trace(), confusion.matrix.sum(axis=(0, 1))),
        **{name: confusion.gaps(name) for name in GAP_RATES},
        RATIO: confusion.selection_ratios(),
    }
    rates = (selected.sum(axis=(0, 1)) / weights.sum()).round(12)
    return pd.DataFrame(columns, pd.Index(rates, name="selection_rate"))
