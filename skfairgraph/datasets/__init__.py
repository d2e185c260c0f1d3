"""Benchmark graphs, synthetic graphs, and graphs from tables."""

from .._graph.similarity import similarity_graph
from .._io.read_graph import read_graph
from .._io.tables.encoder import ColumnEncoder
from ._benchmarks import (
    fetch_bail,
    fetch_citeseer,
    fetch_cora,
    fetch_credit,
    fetch_facebook100,
    fetch_german,
    fetch_income,
    fetch_nba,
    fetch_pokec,
)
from ._biased import make_biased_graph
from ._csbm import make_csbm_s
from ._download import get_data_home
from ._dpah import make_dpah

__all__ = [
    "ColumnEncoder",
    "fetch_bail",
    "fetch_citeseer",
    "fetch_cora",
    "fetch_credit",
    "fetch_facebook100",
    "fetch_german",
    "fetch_income",
    "fetch_nba",
    "fetch_pokec",
    "get_data_home",
    "make_biased_graph",
    "make_csbm_s",
    "make_dpah",
    "read_graph",
    "similarity_graph",
]
