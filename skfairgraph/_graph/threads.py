"""Passes over a large array, a part on each core. NumPy and SciPy release the GIL in them."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")
Result = TypeVar("Result")

_FEWEST_PARTS = 4  # with fewer, starting threads costs about what it saves
_MOST_THREADS = 8  # these passes wait for memory, and each thread has its own temporary arrays


def in_threads(function: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    """The result for each part, in order, so that it does not depend on the number of threads."""
    parts = list(parts)
    if len(parts) < _FEWEST_PARTS or (n_threads := _count_threads()) == 1:
        return [function(part) for part in parts]
    with ThreadPoolExecutor(n_threads) as pool:  # a pool that was kept would not survive a fork
        return list(pool.map(function, parts))


def _count_threads() -> int:
    """As many as BLAS may use, which joblib's workers and ``threadpool_limits`` hold down."""
    limits = [library.num_threads for library in _blas_libraries()]
    return min(*limits, joblib.cpu_count(), _MOST_THREADS)


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers
