import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import PATH_EDGES, PATH_X, path_graph
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare, entropy
from sklearn.model_selection import train_test_split

from skfairgraph import FairGNNClassifier, Graph, NodePairs
from skfairgraph._links.ranking import order_by_shares
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import Audit, ndkl


def test_a_view_selects_pairs_and_their_groups():
    G = path_graph(s=["a", "a", "b", "b", "c", None, "a", "a"])
    P = NodePairs(G, [(0, 1), (2, 0), (4, 5), (3, 2), (0, 4)])
    assert P.s.tolist() == ["within", "between", None, "within", "between"]
    assert P[[4, 1, 0]][1:].pairs.tolist() == [[2, 0], [0, 1]]
    assert (P[P.s == "within"].shape, len(P[:2].whole)) == ((2, 2), 5)
    by_subgroup = NodePairs(G, P.pairs, level="subgroup")
    assert by_subgroup.s.tolist() == ["a with a", "a with b", None, "b with b", "a with c"]
    assert_array_equal(pickle.loads(pickle.dumps(P[1:])).pairs, P.pairs[1:])
    first, _, rows, _ = train_test_split(P, np.arange(5), random_state=0)
    assert_array_equal(first.pairs, P.pairs[rows])
    assert NodePairs(Graph(PATH_X), P.pairs).s is None


def test_a_missing_group_does_not_rename_the_others():
    names = [
        NodePairs(path_graph(s=[0, 1] * 3 + [1, last]), [(0, 1)], level="subgroup").s[0]
        for last in (1, np.nan)
    ]
    assert names == ["0 with 1"] * 2


def test_pairs_are_positions_in_the_view_or_ids():
    G = Graph(pd.DataFrame(PATH_X, index=list("stuvwxyz")), PATH_EDGES)[[5, 2, 7]]
    by_id = NodePairs(G, pd.DataFrame({"source": ["z", "u"], "target": ["x", "z"]}))
    assert (by_id.pairs.tolist(), by_id.ends.tolist()) == ([[2, 0], [1, 2]], [[7, 5], [2, 7]])


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([(0, 1), (2, 8)], "Pair 1 names the unknown node 8.* 0 to 7"),
        ([(0, -1)], "unknown node -1"),
        ([(0, 1.5)], "unknown node 1.5"),
        ([(0, None)], "unknown node nan"),
        (pd.DataFrame({"a": [1], "b": ["ann"]}), "unknown node 'ann'"),
        ([("ann", "bo")], "as a data frame"),
        ([(0, 1), (3, 3)], "node 3 at both ends"),
        ([[0, 1, 2], [1, 2, 3]], "Transpose"),
        ([], "at least one pair"),
    ],
)
def test_wrong_pairs_are_refused(pairs, message):
    with pytest.raises(ValueError, match=message):
        NodePairs(path_graph(), pairs)


def test_pairs_and_nodes_are_not_taken_for_each_other():
    P, y = NodePairs.sample(path_graph(), random_state=0)
    with pytest.raises(TypeError, match="FairLinkClassifier takes pairs"):
        FairGNNClassifier().fit(P, y)
    many = Graph(np.zeros((40, 1)), s=np.arange(40).astype(str))
    with pytest.raises(ValueError, match="820 kinds of pair"):
        NodePairs(many, [(0, 1)], level="subgroup")


@pytest.mark.parametrize("level", ["mixed", "subgroup"])
@pytest.mark.parametrize("non_edges", ["uniform", "matched"])
def test_a_sample_has_every_edge_once_and_as_many_non_edges(non_edges, level):
    X, A, s = make_biased_graph(300, random_state=0)[0]
    s = np.where(np.arange(300) % 7, s + 2 * (X[:, 0] > 0), np.nan)
    G = Graph(X, A.multiply(np.tri(300)).T * 2.5, s, directed=True)[::-1][:250]
    P, y = NodePairs.sample(G, non_edges=non_edges, level=level, random_state=0)
    linked = (G.A + G.A.T).toarray() > 0
    assert_array_equal(linked[*P.pairs.T], y)
    assert len({frozenset(each) for each in P.pairs.tolist()}) == len(y) == linked.sum()
    counts = [pd.Series(P.s[y == each]).value_counts(dropna=False).to_dict() for each in (0, 1)]
    assert (counts[0] == counts[1]) == (non_edges == "matched")


def test_every_non_edge_is_as_likely():
    G, counts = path_graph(), np.zeros((8, 8))
    for seed in range(300):
        P, y = NodePairs.sample(G, random_state=seed)
        counts[*P.pairs[y == 0].T] += 1
    assert chisquare(counts[np.triu_indices(8, 2)]).pvalue > 0.01


def test_a_graph_too_dense_to_sample_from_is_refused():
    with pytest.raises(ValueError, match=r"too dense.* 28 of its 28 pairs are edges"):
        NodePairs.sample(path_graph(A=np.ones((8, 8))))
    cliques = path_graph(A=np.kron(np.eye(2), np.ones((4, 4))))
    assert len(NodePairs.sample(cliques)[0]) == 24
    with pytest.raises(ValueError, match=r"too dense.* of the group 'within'"):
        NodePairs.sample(cliques, non_edges="matched")
    with pytest.raises(ValueError, match="no edges"):
        NodePairs.sample(path_graph(A=None))


def test_an_audits_intervals_allow_for_pairs_that_share_a_node():
    """Each node leans one way in all of its pairs, and the true gap is zero."""
    rng, s = np.random.default_rng(0), np.arange(120) % 4 == 0
    pairs = np.array(nx.gnm_random_graph(120, 3000, seed=0).edges)
    P = NodePairs(Graph(np.zeros((120, 1)), s=s), pairs, level="subgroup")
    y, alarms = rng.integers(2, size=len(P)), []
    for _ in range(30):
        predicted = rng.normal(size=120)[pairs].sum(axis=1) + rng.normal(size=len(P)) > 0
        audits = (
            Audit.from_predictions(y, 1 * predicted, sensitive_features=P.s, graph=graph)
            for graph in (P, None)
        )
        alarms.append([each.gaps.loc["delta_sp", "low"] > 0 for each in audits])
    with_ends, without = np.sum(alarms, axis=0)
    assert with_ends <= 3 < 12 <= without


def test_ndkl_follows_its_definition():
    ranked, shares = (
        np.random.default_rng(0).choice(list("abc"), 60),
        {"a": 0.5, "b": 0.3, "c": 0.2},
    )
    divergences = [
        entropy([np.mean(ranked[:k] == each) for each in shares], list(shares.values()))
        for k in range(1, 41)
    ]
    expected = np.average(divergences, weights=1 / np.log2(np.arange(2, 42)))
    assert_allclose(ndkl(ranked, pd.Series(shares), k=40), expected)
    assert_allclose(ndkl([None, *ranked[:40]], shares), expected)
    assert ndkl(list("aab"), {"a": 1, "b": 0}) == np.inf
    for wrong, message in [
        ({"a": 1}, "has 'b'"),
        ({"a": 0.3}, "add up to 1"),
        ([1], "by its name"),
    ]:
        with pytest.raises(ValueError, match=message):
            ndkl(ranked, wrong)


def test_ranking_by_shares_is_morals_greedy_merge():
    rng, shares = np.random.default_rng(0), np.array([0.61, 0.28, 0.11])
    scores, codes = rng.random(90), rng.integers(3, size=90)
    queues = [sorted(np.flatnonzero(codes == each), key=scores.take) for each in range(3)]
    counts, expected = np.zeros(3), []
    while left := [each for each in range(3) if queues[each]]:
        best = min(left, key=lambda each: entropy(counts + np.eye(3)[each], shares))
        counts[best] += 1
        expected.append(queues[best].pop())
    assert order_by_shares(np.zeros(90, int), scores, codes, shares).tolist() == expected
    codes[scores.argmax()] = -1
    assert order_by_shares(np.zeros(90, int), scores, codes, shares)[0] == scores.argmax()
