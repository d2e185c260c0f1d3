"""A rule for a search's ``refit=``."""

import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .._utils.params import check_values, real
from ..exceptions import GapNotMetWarning

_GAP_KEYS = ("mean_test_neg_delta_sp", "mean_test_neg_delta_eo", "mean_test_neg_delta_ks")


@dataclass(frozen=True)
class best_within:  # a class and not a closure, so that a model file can name it
    """A ``refit=`` rule: the best candidate whose mean ΔSP and ΔEO are both within a bound.

    It is for a search with ``scoring=fairness_scores``. Where none qualifies, it warns and takes
    the candidate whose larger gap is smallest. It raises where the results hold no gap or no score
    to judge by. For a regressor the bound is on ``delta_ks``; pass ``scoring="r2"``.

    Parameters
    ----------
    max_gap : float
        The bound, as a fraction: 0.02 is two points.
    scoring : str, default="accuracy"
        The score to maximise, by its name in the search's results.

    Examples
    --------
    >>> from skfairgraph.metrics import best_within
    >>> results = {"mean_test_accuracy": [0.9, 0.8], "mean_test_neg_delta_sp": [-0.3, -0.01]}
    >>> best_within(0.02)(results)
    1
    """

    max_gap: float
    _: KW_ONLY
    scoring: str = "accuracy"

    def __post_init__(self) -> None:
        check_values("best_within", {"max_gap": real(0, 1)}, vars(self))

    def __call__(self, results: Mapping[str, Any]) -> int:
        score_key = f"mean_test_{self.scoring}"
        gap_keys = [key for key in _GAP_KEYS if key in results]
        if score_key not in results or not gap_keys:
            raise ValueError(
                f"best_within needs {score_key} and one of {_GAP_KEYS} in the search's results. "
                "Pass scoring=fairness_scores to the search and, for a regressor, scoring='r2' to "
                "best_within."
            )
        scores = np.asarray(results[score_key], dtype=float)
        gaps = np.fmax.reduce([-np.asarray(results[key], dtype=float) for key in gap_keys])
        judged = ~np.isnan(scores + gaps)
        if not judged.any():
            raise ValueError(
                "best_within has nothing to judge by: every candidate's score or gaps are NaN. "
                "Check that each fold has two groups, and search with error_score='raise'."
            )
        within = judged & (gaps <= self.max_gap)
        if within.any():
            return int(np.where(within, scores, -np.inf).argmax())
        closest = int(np.where(judged, gaps, np.inf).argmin())
        warnings.warn(
            f"No candidate keeps its gaps within {self.max_gap}. The closest, at "
            f"{gaps[closest]:.3f}, is taken.",
            GapNotMetWarning,
            stacklevel=2,
        )
        return closest
