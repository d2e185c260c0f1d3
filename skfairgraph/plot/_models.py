"""Plots of fitted models."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ..metrics import Audit, audit
from ._display import Display, as_percent, name_rows


class GroupRatesDisplay(Display):
    """Each group's selection rate and true positive rate, with their intervals.

    Parameters
    ----------
    result : Audit
        From :func:`~skfairgraph.metrics.audit`.

    Examples
    --------
    >>> from skfairgraph.metrics import Audit
    >>> from skfairgraph.plot import GroupRatesDisplay
    >>> result = Audit.from_predictions([1, 0, 1, 0], [1, 1, 1, 0], sensitive_features=list("aabb"))
    >>> [label.get_text() for label in GroupRatesDisplay(result).plot().ax_.get_yticklabels()]
    ['a (n = 2)', 'b (n = 2)']
    """

    def __init__(self, result: Audit) -> None:
        self.result = result

    @classmethod
    def from_estimator(cls, estimator: Any, G: Any, y: Any, *, ax: Any = None) -> Self:
        """Audit a fitted classifier, and plot its rates.

        Parameters
        ----------
        estimator, G, y
            As for :func:`~skfairgraph.metrics.audit`.
        ax : matplotlib.axes.Axes, default=None
            Where to draw. By default a new figure is made.

        Returns
        -------
        GroupRatesDisplay
        """
        return cls(audit(estimator, G, y)).plot(ax)

    def _draw(self, ax: Any) -> None:
        table = self.result.by_group
        for offset, marker, rate in [
            (-0.12, "o", "selection_rate"),
            (0.12, "s", "true_positive_rate"),
        ]:
            errors = [table[rate] - table[f"{rate}_low"], table[f"{rate}_high"] - table[rate]]
            places, label = np.arange(len(table)) + offset, rate.replace("_", " ")
            ax.errorbar(table[rate], places, xerr=errors, fmt=marker, capsize=3, label=label)
        names = [
            "{}, class {}".format(*each) if isinstance(each, tuple) else each
            for each in table.index
        ]
        name_rows(ax, [f"{name} (n = {n:,})" for name, n in zip(names, table["n"], strict=True)])
        ax.set(xlim=(-0.02, 1.02), xlabel=f"Rate, with its {self.result.confidence:.0%} interval")
        as_percent(ax.xaxis)
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)


class FrontierDisplay(Display):
    """Each candidate's score against its gap, and the line of those that none beats on both.

    Parameters
    ----------
    scores, gaps : array-like of shape (n_candidates,)
        Each candidate's score and gap, as fractions.
    selected : array-like of bool, default=None
        The candidates to mark.
    score_name, gap_name : str, default="accuracy" and "ΔSP + ΔEO"
        The labels of the axes.

    Attributes
    ----------
    frontier_ : ndarray of int
        After ``plot``, the positions of the candidates on the line, from the smallest gap up.

    Examples
    --------
    >>> from skfairgraph.plot import FrontierDisplay
    >>> FrontierDisplay([0.9, 0.8, 0.7], [0.2, 0.05, 0.1]).plot().frontier_.tolist()
    [1, 0]
    """

    def __init__(
        self,
        scores: Any,
        gaps: Any,
        *,
        selected: Any = None,
        score_name: str = "accuracy",
        gap_name: str = "ΔSP + ΔEO",
    ) -> None:
        self.scores, self.gaps = np.asarray(scores, dtype=float), np.asarray(gaps, dtype=float)
        self.selected, self.score_name, self.gap_name = selected, score_name, gap_name

    @classmethod
    def from_results(cls, results: Any, *, scoring: str = "accuracy", ax: Any = None) -> Self:
        """Plot a table of candidates. A candidate's gap is the sum of its ΔSP and ΔEO.

        Parameters
        ----------
        results : pandas.DataFrame or dict
            The ``cv_results_`` of a search with ``scoring=fairness_scores``, or the ``frontier_``
            of a :class:`~skfairgraph.FairGNNClassifierCV`.
        scoring : str, default="accuracy"
            The score to plot.
        ax : matplotlib.axes.Axes, default=None
            Where to draw. By default a new figure is made.

        Returns
        -------
        FrontierDisplay
        """
        table = pd.DataFrame(results).rename(columns=lambda name: name.removeprefix("mean_test_"))
        gaps = table.filter(["neg_delta_sp", "neg_delta_eo"])
        if scoring not in table or gaps.empty:
            raise ValueError(
                f"The results need {scoring!r} and a gap. Search with scoring=fairness_scores."
            )
        total = -gaps.sum(axis=1, min_count=1)
        display = cls(table[scoring], total, selected=table.get("selected"), score_name=scoring)
        return display.plot(ax)

    @classmethod
    def from_estimator(cls, search: Any, *, scoring: str = "accuracy", ax: Any = None) -> Self:
        """Plot the candidates of a fitted search, and mark the one that it chose.

        Parameters
        ----------
        search : estimator
            A scikit-learn search with ``scoring=fairness_scores``, or a
            :class:`~skfairgraph.FairGNNClassifierCV`.
        scoring, ax
            As for :meth:`from_results`.

        Returns
        -------
        FrontierDisplay
        """
        if hasattr(search, "frontier_"):
            return cls.from_results(search.frontier_, scoring=scoring, ax=ax)
        table = pd.DataFrame(search.cv_results_)
        table["selected"] = table.index == getattr(search, "best_index_", -1)
        return cls.from_results(table, scoring=scoring, ax=ax)

    def _draw(self, ax: Any) -> None:
        order = np.lexsort((-self.scores, self.gaps))
        order = order[np.isfinite(self.scores + self.gaps)[order]]
        ranked = self.scores[order]
        # A candidate is on the frontier if it scores higher than all those with smaller gaps.
        self.frontier_ = order[ranked > np.maximum.accumulate(np.append(-np.inf, ranked))[:-1]]
        ax.scatter(self.gaps, self.scores, color="0.65", label="candidates")
        best = self.gaps[self.frontier_], self.scores[self.frontier_]
        ax.step(*best, "o-", where="post", label="frontier")
        if self.selected is not None and np.any(self.selected):
            marked = np.asarray(self.selected, dtype=bool)
            style = {"s": 160, "facecolors": "none", "edgecolors": "C1", "linewidths": 2}
            ax.scatter(self.gaps[marked], self.scores[marked], **style, label="selected")
        ax.set(xlabel=self.gap_name, ylabel=self.score_name.replace("_", " ").capitalize())
        ax.set_xlim(left=0)
        as_percent(ax.xaxis, ax.yaxis)
        ax.legend()
