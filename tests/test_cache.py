"""What a graph's cache keeps, and what it lets go."""

import numpy as np
import pytest
from scipy import sparse

from skfairgraph import FairGNNClassifier
from skfairgraph._graph import cache
from skfairgraph._graph.data import Links
from skfairgraph.datasets import make_biased_graph


def test_the_least_recently_used_entry_goes_first():
    results = cache.Cache()
    for key in [*range(cache.MAX_ENTRIES), 0, "new"]:
        results.get(key, object)
    assert [key in results for key in (0, 1, 2, "new")] == [True, False, True, True]


DENSE, SPARSE = np.zeros(100), sparse.eye_array(50, format="csr")  # 800 and 804 bytes


@pytest.mark.parametrize(
    "value",
    [DENSE, SPARSE, ({"weights": DENSE}, None), Links(SPARSE, directed=False)],
    ids=["dense", "sparse", "nested", "edges"],
)
def test_entries_go_once_their_arrays_pass_the_limit(value, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2000)
    results = cache.Cache()
    for key in range(3):
        results.get(key, lambda: value)
    assert [key in results for key in range(3)] == [False, True, True]


def test_a_large_result_does_not_push_out_the_small_ones(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 700)
    results = cache.Cache()
    for key, value in enumerate([DENSE[:1], DENSE, DENSE]):
        results.get(key, lambda value=value: value)
    assert [key in results for key in range(3)] == [True, False, True]


def test_a_result_is_computed_again_only_after_it_has_gone(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 10)
    results, calls = cache.Cache(), []
    for key in "aaba":
        results.get(key, lambda key=key: calls.append(key) or DENSE)
    assert calls == list("aba")


def test_a_fit_does_not_depend_on_what_the_cache_keeps(monkeypatch):
    G, y = make_biased_graph(300, random_state=0)
    model = FairGNNClassifier("sage", max_epochs=3, random_state=0)
    expected = model.fit(G, y).predict_proba(G)
    monkeypatch.setattr(cache, "MAX_ENTRIES", 1)
    fresh = G.subgraph(slice(None))
    assert (model.fit(fresh, y).predict_proba(fresh) == expected).all()
