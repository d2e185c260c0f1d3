"""Clocks, and peak memory."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context


def seconds(action, prepare=tuple, repeats=3):
    """The best time of ``action(*prepare())``, not counting ``prepare``."""
    times = []
    for _ in range(repeats):
        arguments, start = prepare(), time.perf_counter()
        action(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def _with_peak(function, arguments):
    result = function(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30


def in_new_process(function, *arguments):
    """The function's result, and the peak memory in GiB of the process that ran it."""
    # Linux hands a parent's peak down to its child, so the parent is a small fork server.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(_with_peak, function, arguments).result()
