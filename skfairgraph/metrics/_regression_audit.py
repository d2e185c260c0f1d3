"""An audit of numeric predictions."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._utils.seeds import private_generator
from .._utils.text import amount
from ._audit_base import AuditBase, Subject, check_confidence
from ._number_intervals import NumberIntervals
from ._numbers import Numbers

# With the most shuffles, the mean gap is known to 5 % of itself. A shuffle takes a step for each
# node and group, so large audits get fewer.
_MOST_SHUFFLES, _FEWEST_SHUFFLES, _MOST_STEPS = 200, 5, 4_000_000


@dataclass(frozen=True, eq=False, repr=False)
class RegressionAudit(AuditBase):
    """What :func:`audit` gives for a regressor. It prints as text, and a notebook shows it as HTML.

    Attributes
    ----------
    by_group : pandas.DataFrame
        For each group: its size ``n``, its ``mean_label``, its ``rmse``, and its
        ``mean_prediction`` and ``mean_error`` (prediction less label), each with the ends ``…_low``
        and ``…_high`` of its interval. A group of one node has an infinite interval.
    gaps : pandas.DataFrame
        For ``delta_mean``, ``delta_ks`` and ``delta_error``, the gap in ``mean_error``: the
        ``value``, the interval from ``low`` to ``high``, and the mean gap that ``chance`` gives
        when the groups are shuffled. A gap is more than chance where ``low`` is above zero.
    by_attribute : dict of RegressionAudit
        Where the groups are intersections, an audit of each sensitive column alone, by its name.
    r2, rmse, mae : float
        R², which is 0 for always predicting the mean; the root mean squared error; and the mean
        absolute error.
    confidence, allows_for_links, notes
        As for :class:`Audit`.

    Examples
    --------
    >>> from skfairgraph.metrics import RegressionAudit
    >>> result = RegressionAudit.from_predictions(
    ...     [31, 48, 22, 29], [30, 50, 20, 30], sensitive_features=list("aabb")
    ... )
    >>> result.gaps.loc["delta_mean", ["value", "low"]].tolist()
    [15.0, 0.0]
    """

    by_group: pd.DataFrame
    gaps: pd.DataFrame
    r2: float
    rmse: float
    mae: float
    confidence: float
    allows_for_links: bool
    notes: tuple[str, ...]
    by_attribute: dict[Any, "RegressionAudit"] = field(default_factory=dict)
    _subject: Subject | None = None

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any,
        *,
        sensitive_features: Any,
        sample_weight: Any = None,
        graph: Any = None,
        groups: Any = None,
        confidence: float = 0.95,
    ) -> "RegressionAudit":
        """Audit any numeric predictions.

        Parameters
        ----------
        y_true, y_pred, sensitive_features
            As for :func:`delta_mean`. Some of the true numbers must be known.
        sample_weight, graph, groups, confidence
            As for :meth:`Audit.from_predictions`.

        Returns
        -------
        RegressionAudit
        """
        numbers = Numbers.of_predictions(y_true, y_pred, sensitive_features, sample_weight)
        return audit_numbers(Subject.of_predictions(numbers, graph, y_true), groups, confidence)

    def _summary(self) -> str:
        links = " that allow for links" * self.allows_for_links
        return (
            f"R² {self.r2:.3f}; always predicting the mean gives 0. The root mean squared error is "
            f"{amount(self.rmse)}, and the mean absolute error {amount(self.mae)}. Gaps have "
            f"{100 * self.confidence:g}% intervals{links}."
        )

    def _main_columns(self) -> list[str]:
        return ["n", "mean_label", "mean_prediction", "mean_error", "rmse"]

    def _tables(self) -> list[pd.DataFrame]:
        alone = {f"{name} alone": each.gaps["value"] for name, each in self.by_attribute.items()}
        return [self.gaps, pd.DataFrame(alone).T] if alone else [self.gaps]

    def _rounded(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.map(amount)


def audit_numbers(subject: Subject, clusters: Any, confidence: float) -> RegressionAudit:
    check_confidence(confidence)
    numbers: Numbers = subject.outcomes
    accuracy, (ties, rows) = numbers.accuracy(), subject.ties(clusters)

    def measure(groups: Any) -> RegressionAudit:
        part = replace(numbers, groups=groups)
        intervals = NumberIntervals(part, ties, rows, confidence)
        return RegressionAudit(
            by_group=_by_group(intervals),
            gaps=_gaps(intervals),
            r2=accuracy["r2"],
            rmse=accuracy["rmse"],
            mae=accuracy["mae"],
            confidence=confidence,
            allows_for_links=subject.has_links,
            notes=subject.notes(groups),
            by_attribute={each.title: measure(each) for each in groups.attributes},
            _subject=subject._replace(outcomes=part),
        )

    return measure(numbers.groups)


def _by_group(intervals: NumberIntervals) -> pd.DataFrame:
    numbers = intervals.numbers
    columns = {"n": numbers.groups.sizes, "mean_label": numbers.means(numbers.true)}
    for name, moments in [("prediction", intervals.predictions), ("error", intervals.errors)]:
        columns[f"mean_{name}"] = moments.means
        columns[f"mean_{name}_low"], columns[f"mean_{name}_high"] = intervals.of_means(moments)
    columns["rmse"] = np.sqrt(numbers.means(numbers.errors**2))
    return pd.DataFrame(columns, pd.Index(numbers.groups.names, name="group"))


def _gaps(intervals: NumberIntervals) -> pd.DataFrame:
    numbers = intervals.numbers
    numbers.gap("delta_mean")  # warns where there are not two groups
    ends = {
        "delta_mean": intervals.of_gap_in_means(intervals.predictions),
        "delta_ks": intervals.of_gap_in_distributions(),
        "delta_error": intervals.of_gap_in_means(intervals.errors),
    }
    table = pd.DataFrame.from_dict(ends, "index", columns=["low", "high"])
    table.insert(0, "value", _values(numbers))
    return table.assign(chance=_by_chance(numbers))


def _values(numbers: Numbers) -> list[float]:
    return [numbers.delta_mean(), numbers.delta_ks(), numbers.delta_error()]


def _by_chance(numbers: Numbers) -> np.ndarray:
    """The mean of each gap when the known groups are shuffled among their nodes."""
    groups, rng, drawn = numbers.groups, private_generator(), []
    known = np.flatnonzero(groups.known)
    n_steps = max(len(known) * len(groups.names), 1)
    for _ in range(np.clip(_MOST_STEPS // n_steps, _FEWEST_SHUFFLES, _MOST_SHUFFLES)):
        order = np.arange(len(groups.codes))
        order[known] = rng.permutation(known)
        drawn.append(_values(replace(numbers, groups=groups[order])))
    return pd.DataFrame(drawn).mean().to_numpy()
