"""The geometry of the report's pictures, which its template draws as plain SVG and HTML."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from .._utils.text import amount

_LEAST_SPAN = 0.02  # or a hundredth of a point would fill the picture


@dataclass(frozen=True)
class Scale:
    """An axis between round numbers, as narrow as its values allow."""

    ticks: list[float]
    title: str = ""
    unit: str = "%"  # "%" and "points" multiply by 100; "amount" and "" do not

    @classmethod
    def around(cls, values: Any, title: str = "", unit: str = "%", n_steps: int = 5) -> "Scale":
        values = np.asarray(values, dtype=float).ravel()
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        low, high = values.min(), values.max()
        if unit == "amount":  # of any size
            if high == low:
                high += abs(high) or 1.0
        elif high - low < _LEAST_SPAN:
            low, high = (high - _LEAST_SPAN, high) if low > 0.5 else (low, low + _LEAST_SPAN)
        ticks = MaxNLocator(n_steps, steps=[1, 2, 5, 10]).tick_values(low, high)
        ticks = np.round(ticks, 12) + 0.0  # adding zero turns -0 into 0
        first, last = np.searchsorted(ticks, low, "right") - 1, np.searchsorted(ticks, high)
        return cls(ticks[max(first, 0) : last + 1].tolist(), title, unit)

    def place(self, value: float) -> float:
        """From 0 at the first tick to 1 at the last, where an endless interval stops."""
        place = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return float(np.nan_to_num(place, nan=np.nan, posinf=1, neginf=0))

    def name(self, tick: float) -> str:
        if self.unit == "amount":
            return amount(tick)
        number = f"{100 * tick if self.unit else tick:,.6g}"
        return f"{number}%" if self.unit == "%" else number


@dataclass(frozen=True)
class Series:
    """``kind`` is its class in the style sheet, such as line, guide, point or group0."""

    name: str
    kind: str
    points: Any  # (n, 2)

    @property
    def is_point(self) -> bool:
        return len(self.defined) == 1

    @property
    def defined(self) -> list[list[float]]:
        points = np.reshape(np.asarray(self.points, dtype=float), (-1, 2))
        return points[np.isfinite(points).all(axis=1)].tolist()


@dataclass(frozen=True)
class Chart:
    title: str
    x: Scale
    y: Scale
    series: list[Series] = field(default_factory=list)

    @classmethod
    def of(
        cls, title: str, series: list[Series], x: tuple[str, str], y: tuple[str, str]
    ) -> "Chart":
        """With scales that fit the series. ``x`` and ``y`` are a title and a unit each."""
        series = [each for each in series if each.defined]
        points = np.reshape([point for each in series for point in each.defined], (-1, 2))
        return cls(title, Scale.around(points[:, 0], *x), Scale.around(points[:, 1], *y), series)
