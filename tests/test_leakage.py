import numpy as np
import pytest
from scipy import sparse
from scipy.stats import norm

from skfairgraph import Graph
from skfairgraph.metrics import leakage

N = 3000
NOISE = np.random.default_rng(0).normal(size=(N, 3))
S = np.arange(N) % 2


@pytest.mark.parametrize("distance", [0, 1, 2])
def test_a_shift_between_normal_groups_has_the_known_auc(distance):
    found, best = (
        leakage((NOISE + np.outer(S, [distance, 0, 0]), None, S)),
        norm.cdf(distance / 2**0.5),
    )
    assert found["linear"] == pytest.approx(best, abs=0.03)
    assert best - 0.06 < found["trees"] < best + 0.03


def test_only_trees_find_a_product_of_columns():
    found = leakage((NOISE, None, NOISE[:, 0] * NOISE[:, 1] > 0))
    assert found["linear"] < 0.55 < 0.98 < found["trees"]


def test_one_exposed_group_among_many_is_not_averaged_away():
    groups = np.arange(900) % 6
    assert min(leakage((np.c_[NOISE[:900], groups == 4], None, groups)).values()) > 0.99


def test_it_reads_the_selected_nodes_of_known_group_once_each():
    X = NOISE + np.outer(S * (np.arange(N) >= 600), [9, 0, 0])
    G, expected = Graph(X, None, S), leakage((X[:600], None, S[:600]))
    assert max(expected.values()) < 0.58
    assert leakage(G[np.tile(np.arange(600), 3)]) == expected
    assert leakage(G.hide_groups(slice(600, None))) == expected


def test_units_and_a_wild_value_do_not_hide_a_column():
    X = (NOISE + np.outer(S, [2, 0, 0])) * [1e-6, 1e6, 1]
    X[:3, 0] = 1e9
    assert min(leakage((X, None, S)).values()) > 0.88


def test_wide_sparse_features():
    X = sparse.random_array((600, 20_000), density=1e-4, format="csr", random_state=0)
    assert min(leakage((sparse.hstack([X, S[:600, None]], "csr"), None, S[:600])).values()) > 0.95


def test_trees_find_a_small_group():
    groups = np.arange(300) < 15
    assert leakage((groups[:, None], None, groups)) == {"linear": 1, "trees": 1}


def test_errors_name_the_cause():
    with pytest.raises(ValueError, match="NaN at node 0, column 0, which leakage cannot"):
        leakage((NOISE * np.nan, None, S))
    with pytest.raises(ValueError, match="no groups"):
        leakage(NOISE)
    with pytest.raises(ValueError, match="two groups of at least 12 nodes each, and G has 1"):
        leakage((NOISE, None, np.arange(N) < 11))
