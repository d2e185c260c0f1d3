"""Advice that names an argument as its reader would type it: in Python, or as a flag."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)


@contextmanager
def naming_flags() -> Iterator[None]:
    """Inside, :func:`argument` names the flags of the command line."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def argument(name: str, value: Any = ...) -> str:
    """``date_order='dmy'`` or ``--date-order='dmy'``. Without a value, only the name."""
    if not _on_command_line.get():
        return f"{name}=" if value is ... else f"{name}={value!r}"
    flag = "--" + name.replace("_", "-")
    if value is False:
        return f"--no-{flag[2:]}"
    return flag if value is ... or value is True else f"{flag}={value!r}"
