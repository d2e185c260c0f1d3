"""Which decimal mark, and which order of day and month, a table's columns are written in."""

from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np

from ..._utils.arguments import argument
from .findings import Findings
from .table import Column

# For "decimal" and "date_order": each column's style by its name, and the table's under "".
KnownStyles = dict[str, dict[str, str]]

_DOUBTS = {
    "decimal": "could have a decimal mark or a thousands mark",
    "date_order": "is a date whose day and month could be either way round",
}
_MISFITS = {"decimal": "does not have the decimal mark", "date_order": "is not a date in the order"}


@dataclass(eq=False)
class Readings:
    """A column as numbers, in each style that reads all of its cells."""

    column: Column
    kind: str  # the argument that states its style
    values: dict[str, np.ndarray]  # under "" where the style makes no difference
    misfits: dict[str, np.ndarray] = field(default_factory=dict)  # the cells that rule one out
    doubtful: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))  # cells read two ways
    usual: str | None = None  # the style to take where nothing tells
    looks_grouped: bool = False  # the usual decimal point may well be a thousands mark

    @property
    def evident(self) -> str:
        """The one style that fits, or else the empty string."""
        return next(iter(self.values)) if len(self.values) == 1 else ""


def compare_styles(
    column: Column, kind: str, by_style: dict[str, np.ndarray], is_given: np.ndarray
) -> Readings:
    """From each style's values, which are NaN where it cannot read a cell that ``is_given``."""
    misfits = {style: is_given & np.isnan(values) for style, values in by_style.items()}
    best = min(misfits, key=lambda style: misfits[style].sum())
    if misfits[best].any():
        cause = f"{_MISFITS[kind]} {best!r} of the other cells. Use one throughout."
        column.fail(misfits[best], cause)
    differ = [is_given & (by_style[best] != by_style[each]) for each in by_style]
    if not np.any(differ):
        return Readings(column, kind, {"": by_style[best]})
    pairs = zip(differ, misfits.values(), strict=True)
    doubtful = np.any([differs & ~is_misfit for differs, is_misfit in pairs], axis=0)
    fitting = {style: values for style, values in by_style.items() if not misfits[style].any()}
    return Readings(column, kind, fitting, misfits, doubtful)


def settle_styles(
    columns: list[Readings],
    stated: dict[str, str | None],
    known_styles: KnownStyles,
    findings: Findings,
    *,
    ask_if_grouped: bool = True,
) -> tuple[dict[Column, np.ndarray], KnownStyles]:
    """Each column's numbers, and what to remember so that the next table is read alike.

    A column's style is the stated one, or the only one that fits, or the known one, or that of the
    table's other columns. Known styles are ignored if the table plainly has another. A point that
    may well be a thousands mark is a problem with ``ask_if_grouped``, and else a decimal mark.
    """
    numbers: dict[Column, np.ndarray] = {}
    learned: KnownStyles = {}
    for kind in _DOUBTS:
        alike = [each for each in columns if each.kind == kind]
        known = known_styles.get(kind, {})
        before = {each: known.get(each.column.name, known.get("")) for each in alike}
        evident = {each.evident for each in alike} - {""}
        common = stated.get(kind) or (evident.pop() if len(evident) == 1 else None)
        has_changed = any(
            each.evident and before[each] not in (None, each.evident) for each in alike
        )
        learned[kind] = {"": common} if common else {}
        for each in alike:
            with findings.collecting():
                expected = common if has_changed else before[each] or common
                usual = None if ask_if_grouped and each.looks_grouped else each.usual
                style = _choose(each, stated.get(kind), before[each], expected or usual)
                numbers[each.column] = each.values[style]
                if style not in ("", common):
                    learned[kind][each.column.name] = style
    return numbers, learned


def settle_or_raise(
    columns: list[Readings],
    stated: dict[str, str | None],
    known_styles: KnownStyles,
    *,
    ask_if_grouped: bool = True,
) -> dict[Column, np.ndarray]:
    """The numbers of ``settle_styles``, for a caller that cannot go on after a problem."""
    findings = Findings()
    numbers, _ = settle_styles(
        columns, stated, known_styles, findings, ask_if_grouped=ask_if_grouped
    )
    findings.raise_problems()
    return numbers


def without_decimal_marks(known_styles: KnownStyles, columns: list[Readings]) -> KnownStyles:
    """For a file from another locale, in which 1.234 may mean something else than it did."""
    marks = known_styles.get("decimal", {})
    for each in columns:
        each.looks_grouped |= marks.get(each.column.name, marks.get("")) == ","
    return {**known_styles, "decimal": {}}


def _choose(
    readings: Readings, stated: str | None, before: str | None, expected: str | None
) -> str:
    """One column's style. ``before`` is the first table's, and ``expected`` settles a doubt."""
    if "" in readings.values:
        return ""
    if stated:
        return stated if stated in readings.values else _refuse(readings, stated, "you gave")
    if readings.evident:
        # One slip among cells that read both ways is no proof that the style has changed.
        if (
            before in readings.misfits
            and 0 < readings.misfits[before].sum() < readings.doubtful.sum()
        ):
            _refuse(readings, before, "the first table had")
        return readings.evident
    if expected not in readings.values:
        choices = " or ".join(argument(readings.kind, each) for each in readings.values)
        readings.column.fail(readings.doubtful, f"{_DOUBTS[readings.kind]}. Pass {choices}.")
    return expected


def _refuse(readings: Readings, style: str, origin: str) -> NoReturn:
    kind, column = readings.kind, readings.column
    column.fail(
        readings.misfits.get(style, column.is_filled),
        f"{_MISFITS[kind]} {style!r} that {origin}. Correct it, or pass "
        f"{argument(kind, next(iter(readings.values)))}.",
    )
