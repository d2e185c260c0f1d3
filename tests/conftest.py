"""Set-up that all the tests share."""

import gc
import os
from functools import cache

import pytest

gc.set_threshold(100_000)  # for the reason in skfairgraph/__main__.py
os.environ.setdefault("MPLBACKEND", "Agg")
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers fill the cores already
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@cache
def _fetch(name, *arguments):
    from skfairgraph import datasets

    try:
        return getattr(datasets, f"fetch_{name}")(*arguments)
    except OSError as error:
        return error


@pytest.fixture
def lacking():
    """Skips a test for want of something. In CI, where nothing may be missing, it fails it."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture
def benchmark_graph(lacking):
    """A function from the name of a benchmark to its Bunch."""

    def load(name, *arguments):
        bunch = _fetch(name, *arguments)
        if isinstance(bunch, OSError):
            lacking(f"the benchmark data cannot be had: {bunch}")
        return bunch

    return load
