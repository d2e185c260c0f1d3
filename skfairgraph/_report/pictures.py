"""The report's charts: calibration, the gaps at other cut-offs, and accuracy against gap."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..metrics import Audit
from ..metrics._confusion import RATIO
from .charts import Chart, Series
from .verdict import NAMES

# report.html quotes these two in its text.
_MOST_GROUPS = 6  # more lines cannot be told apart
_ROWS_A_POINT = 40  # a rate over this many is known to about 8 points
# Cut-offs that do this much worse than a constant are left out, or they would squash the others.
_FAR_WORSE = 0.05
_ACCURACY = "Accuracy", "%"


def calibration_charts(result: Audit) -> list[Chart]:
    """One for each judged class, with a line for each of the largest groups."""
    table = result.calibration
    if table is None or table.empty:
        return []
    parts = (
        [("", table)] if "class" not in table.index.names else table.groupby("class", sort=False)
    )
    are_chances = table["score_from"].min() >= 0 and table["score_to"].max() <= 1
    charts = []
    for name, part in parts:
        groups = part["n"].groupby("group").sum().nlargest(_MOST_GROUPS).index.sort_values()
        series = [
            Series(str(group), f"group{at}", _pooled(part.xs(group, level="group")))
            for at, group in enumerate(groups)
        ]
        if are_chances:
            ends = np.quantile(np.vstack([each.points for each in series])[:, 0], [0, 1])
            series.insert(0, Series("Score and outcome agree", "guide", np.c_[ends, ends]))
        x = "Average score", "%" if are_chances else ""
        charts.append(Chart.of(str(name), series, x, ("Really have the outcome", "%")))
    return charts


def _pooled(bands: pd.DataFrame) -> np.ndarray:
    """The mean score and the actual rate, with small neighbouring bands joined."""
    n = bands["n"].to_numpy()
    n_points = max(n.sum() // _ROWS_A_POINT, 2)
    places = ((n.cumsum() - n / 2) * n_points // n.sum()).astype(int)
    sums = bands[["predicted", "actual"]].mul(n, axis=0).assign(n=n).groupby(places).sum()
    return sums[["predicted", "actual"]].div(sums["n"], axis=0).to_numpy()


def cutoff_chart(result: Audit) -> Chart | None:
    table = result.by_cutoff
    if table is None or result.pos_label is None or len(table) < 3:
        return None
    series = [
        Series(NAMES[gap].capitalize(), f"group{at} bare", np.c_[table.index, table[gap]])
        for at, gap in enumerate(["delta_sp", "delta_eo"])
    ]
    groups = result.by_group.dropna(subset="selection_rate")
    rate = np.average(groups["selection_rate"], weights=groups["n"]) if len(groups) else np.nan
    series.append(Series("Selection gap now", "chosen", [rate, result.gaps["value"]["delta_sp"]]))
    return Chart.of("", series, ("Share of all people selected", "%"), ("Gap, in points", "points"))


def tradeoff_chart(result: Audit, model: Any) -> tuple[Chart, str]:
    """The picture, and which kind it is: the path of a ``model``'s rule, cut-offs, or a point."""
    has_path = model is not None and len(model.rule_path_) > 0
    bounded = model.gaps_.index.drop(RATIO, errors="ignore").tolist() if has_path else []
    shown = bounded or ["delta_sp"]
    value, low, high = result.gaps.loc[shown, ["value", "low", "high"]].max()
    interval = Series(
        "Likely range of that gap", "range", [[low, result.accuracy], [high, result.accuracy]]
    )
    audited = Series("These predictions", "chosen", [value, result.accuracy])
    if has_path:
        kind, path = "path", model.rule_path_
        series = [
            Series("Ever tighter rules", "line", path),
            Series("No limit", "point", path[0]),
            Series("The chosen rule", "chosen", path[-1]),
            replace(audited, name="That rule on the audited rows", kind="point audited"),
            interval,
        ]
    elif result.by_cutoff is not None and result.pos_label is not None:
        kind, table = "cutoffs", result.by_cutoff
        floor = min(result.accuracy, result.majority_accuracy) - _FAR_WORSE
        points = table.loc[table["accuracy"] > floor, ["delta_sp", "accuracy"]]
        series = [Series("Other cut-offs", "line", points), audited, interval]
    else:
        kind, constant = "point", [0, result.majority_accuracy]
        series = [Series("The commonest answer for everyone", "point", constant), audited, interval]
    name = "The wider of the two gaps" if len(shown) > 1 else NAMES[shown[0]]
    x = f"{name.capitalize()}, in points", "points"
    if bounded:
        heights = Chart.of("", series, x, _ACCURACY).y.ticks
        ends = [[model.limits_["max_gap"], each] for each in (heights[0], heights[-1])]
        series.append(Series("Your limit", "guide", ends))
    return Chart.of("", series, x, _ACCURACY), kind
