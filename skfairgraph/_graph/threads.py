"""Passes over a large array, a part on each core. NumPy and SciPy release the GIL in them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import main_thread
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")

_FEWEST_PARTS = 4  # with fewer, starting threads costs about what it saves
_MOST_THREADS = 8  # these passes wait for memory, and each thread has its own temporary arrays


def run_in_threads(function: Callable[[Part], None], parts: Iterable[Part]) -> None:
    """Call the function for each part."""
    for _ in _results(function, parts):
        pass


def sum_in_threads(function: Callable[[Part], Any], parts: Iterable[Part]) -> Any:
    """The sum of the parts' results, in order, so that any number of threads gives the same."""
    return sum(_results(function, parts))


def _results(function: Callable[[Part], Any], parts: Iterable[Part]) -> Iterator[Any]:
    parts = list(parts)
    n_threads = _count_threads() if len(parts) >= _FEWEST_PARTS else 1
    # Once the main thread has ended, Python lets no pool start.
    if n_threads == 1 or not main_thread().is_alive():
        yield from map(function, parts)
        return
    with ThreadPoolExecutor(n_threads) as pool:  # a pool that was kept would not survive a fork
        yield from pool.map(function, parts)


def _count_threads() -> int:
    """As many as BLAS may use, which joblib's workers and ``threadpool_limits`` hold down."""
    limits = [library.num_threads for library in _blas_libraries()]
    return min(*limits, joblib.cpu_count(), _MOST_THREADS)


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers
