"""Set-up that the tests and the docstring examples share."""

import os
import re
from functools import cache

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers fill the cores already
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@cache
def _fetch(name):
    from skfairgraph import datasets

    try:
        return getattr(datasets, f"fetch_{name}")()
    except OSError as error:
        return error


def _benchmark_graph(name):
    bunch = _fetch(name)
    if isinstance(bunch, OSError):
        pytest.skip(f"the benchmark data cannot be had: {bunch}")
    return bunch


@pytest.fixture
def benchmark_graph():
    """A function from the name of a benchmark to its Bunch."""
    return _benchmark_graph


def pytest_runtest_setup(item):
    example_of_loader = re.search(r"_benchmarks\.fetch_(german|bail|credit|nba)$", item.name)
    if example_of_loader:
        _benchmark_graph(example_of_loader[1])
