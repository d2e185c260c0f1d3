"""Users' text, made safe to print."""

import re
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
