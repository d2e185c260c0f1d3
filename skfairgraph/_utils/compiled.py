"""Compiling with numba, whose cache on disk is a help and never a requirement."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any

import numba

# For ``fastmath``: a sum may be taken in any order, which lets it run as vectors. Unlike with
# ``fastmath=True``, NaN and infinity keep their meaning.
ANY_ORDER = {"reassoc", "contract"}


class Compiled:
    """A function under ``numba.njit``, cached where a folder can be written.

    Compiled code cannot call it. Its own helpers take ``numba.njit``, and are cached with it.
    """

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self._uncached = numba.njit(nogil=True, **options)(function)
        try:
            self.dispatcher = numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # a read-only install, and no home to write to
            self.dispatcher = self._uncached

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.dispatcher(*arguments)
        except OSError:  # a full disk; this comes before the function has run
            self.dispatcher = self._uncached
            return self.dispatcher(*arguments)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Compiled]:
    """A decorator that takes the options of ``numba.njit``."""
    return lambda function: Compiled(function, **options)
