"""The command line. Nothing heavy is imported until a command runs."""

import json
import re
import sys
import warnings
from importlib import import_module
from typing import Any

from .arguments import make_parser

_OPTION = re.compile(r"\b(id|drop|categorical|unlabelled|weight|similarity|decimal|scoring)=")


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # Δ, on a console that lacks it
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        options.warnings = lambda: list(dict.fromkeys(_one_line(each.message) for each in caught))
        try:
            result, text = import_module(f".{options.command}", __name__).run(options)
        except (ValueError, OSError, FloatingPointError, MemoryError) as error:
            sys.exit(f"skfairgraph: error: {_one_line(_describe(error))}")
        except KeyboardInterrupt:
            sys.exit(130)
    for message in options.warnings():
        print(f"skfairgraph: warning: {message}", file=sys.stderr)
    print(
        json.dumps(_for_json({**result, "warnings": options.warnings()})) if options.json else text
    )


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) or type(error).__name__


def _one_line(message: Any) -> str:
    """The library's advice, with its arguments as this command's options."""
    return _OPTION.sub(r"--\1=", " ".join(str(message).split()))


def _for_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _for_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(each) for each in value]
    value = value.item() if hasattr(value, "item") else value
    return None if value != value else value  # JSON has no NaN
