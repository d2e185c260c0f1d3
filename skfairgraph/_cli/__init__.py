"""The command line. Nothing heavy is imported until a command runs.

Each command is the module of its name. Its ``run(options)`` returns the result twice: as data for
``--json``, and as text. ``options.warnings(kinds)`` gives it the warnings so far.
"""

import json
import math
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

from .._utils.arguments import naming_flags
from .._utils.text import printable
from ..exceptions import TableError
from .arguments import NOT_MET, make_parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # Δ, on a console that lacks it
    with warnings.catch_warnings(record=True) as caught, _exiting_on_signals(), naming_flags():
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        options.warnings = partial(_distinct_messages, caught)
        try:
            result, text = import_module(f".{options.command}", __name__).run(options)
        except (ValueError, OSError, FloatingPointError, MemoryError) as error:
            problems = error.problems if isinstance(error, TableError) else [_describe(error)]
            sys.exit("\n".join(f"skfairgraph: error: {_one_line(each)}" for each in problems))
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)  # as a shell reports a signal
    for message in options.warnings():
        print(f"skfairgraph: warning: {message}", file=sys.stderr)
    if options.json:
        text = json.dumps(_for_json({**result, "warnings": options.warnings()}))
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as after `| head`. Python would flush again at exit, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if options.command == "fit" and options.strict and result["verdict"] != "met":
        sys.exit(NOT_MET)


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Unwind on ``kill`` or a closed terminal, as on Ctrl-C, so that drafts are removed."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    # A signal that is ignored already, as under nohup, stays ignored.
    numbers = [each for each in numbers if signal.getsignal(each) == signal.SIG_DFL]
    for each in numbers:
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in numbers:
            signal.signal(each, signal.SIG_DFL)


def _distinct_messages(caught: list[warnings.WarningMessage], kinds: Any = Warning) -> list[str]:
    messages = (_one_line(each.message) for each in caught if issubclass(each.category, kinds))
    return list(dict.fromkeys(messages))


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) or type(error).__name__


def _one_line(message: Any) -> str:
    return printable(" ".join(str(message).split()))


def _for_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _for_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(each) for each in value]
    value = value.item() if hasattr(value, "item") else value
    is_number = not isinstance(value, float) or math.isfinite(value)
    return value if is_number else None  # JSON has no NaN and no infinity
