"""Running many fits, with results that do not depend on how many run at once."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

_thread = threading.local()  # OpenMP has a limit for each thread


def run_fits(
    fit: Callable[..., Any],
    arguments: Sequence[tuple[Any, ...]],
    *,
    n_jobs: int | None,
    name: str,
    verbose: bool | int,
) -> list[Any]:
    """``fit(*each)`` for each tuple of arguments, on joblib's current backend.

    A sum that is split among threads rounds differently, and training amplifies that. Workers get
    fewer threads the more of them there are, so every fit here gets exactly one.
    """
    with one_thread():  # here too, because threads share the setting and finish in any order
        results = Parallel(n_jobs, return_as="generator")(
            delayed(_on_one_thread)(fit, *each) for each in arguments
        )
        return list(tqdm(results, name, len(arguments), unit="fit", disable=not verbose))


def _on_one_thread(fit: Callable[..., Any], *arguments: Any) -> Any:
    with one_thread():
        return fit(*arguments)


@contextmanager
def one_thread() -> Iterator[None]:
    """For results that repeat, and for many small products, which threads only slow down."""
    if getattr(_thread, "is_limited", False):  # finding the libraries takes longer than a small fit
        yield
        return
    n_threads, _thread.is_limited = torch.get_num_threads(), True
    try:
        with threadpool_limits(1):
            torch.set_num_threads(1)
            yield
    finally:
        torch.set_num_threads(n_threads)
        _thread.is_limited = False
