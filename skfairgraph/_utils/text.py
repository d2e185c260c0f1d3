"""Users' text, made safe to print."""

import re
from collections.abc import Sequence
from typing import Any

# Control codes, line breaks, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(value: Any) -> Any:
    """Text with the codes that a terminal would obey spelled out. Other values stay as they are."""
    if not isinstance(value, str):
        return value
    return _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], value)


def one_line_repr(value: object) -> str:
    """A name for an estimator. scikit-learn spreads a long ``repr`` over several lines."""
    return " ".join(repr(value).split())


def quoted(text: str, limit: int = 60) -> str:
    """A cell or a name for a message, cut short if it is long."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def listed(items: Sequence[str], limit: int = 12) -> str:
    """The first items, and how many more there are."""
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest


def amount(value: float) -> str:
    """A number of any size for a reader: whole from 1,000 on, and else to four digits."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:z.4g}"
