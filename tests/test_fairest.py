import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline

from skfairgraph import FairESTTransformer, FairGNNClassifier, Graph
from skfairgraph._methods.fairest import transformer as fairest
from skfairgraph.datasets import make_biased_graph, make_csbm_s
from skfairgraph.metrics import delta_sp, edge_homophily, neg_delta_sp_scorer, node_homophily


def plain_fairest(G, k, max_iter, seed):
    """Eq. 12-16 of the paper, one flip at a time."""
    rng, X, s = np.random.default_rng(seed), G.X.copy(), G.s.copy()
    neighbours = [np.flatnonzero(column).tolist() for column in G.A.toarray().T]
    columns = np.argsort([-abs(np.corrcoef(column, s)[0, 1]) for column in X.T])[:k]
    extremes = X[:, columns].max(axis=0) + X[:, columns].min(axis=0)

    def distance():
        return abs(
            np.mean([np.mean(s[own] == s[v]) for v, own in enumerate(neighbours) if own]) - 0.5
        )

    for _ in range(max_iter):
        before = distance(), X.copy(), s.copy()
        for v in rng.permutation(len(s)):
            same = [u for u in neighbours[v] if s[u] == s[v]]
            different = [u for u in neighbours[v] if s[u] != s[v]]
            majority = same if len(same) > len(different) else different
            for _ in range(abs(len(same) - len(different)) // 2):
                pick = int(rng.random() * len(majority))
                u, majority[pick] = majority[pick], majority[-1]
                majority.pop()
                s[u] = 1 - s[u]
                X[u, columns] = extremes - X[u, columns]
        if distance() >= before[0]:
            return before[1:]
    return X, s


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("directed", [False, True])
def test_against_the_papers_equations(seed, directed):
    X, A, s = make_biased_graph(150, random_state=seed)[0]
    G = Graph(X, sparse.triu(A), s, directed=directed)
    edited = FairESTTransformer(k=2, random_state=seed).fit_transform(G)
    expected_X, expected_s = plain_fairest(G, 2, 10, seed)
    assert_array_equal(edited.s, expected_s)
    assert_allclose(edited.X, expected_X, atol=1e-5)
    assert_array_equal(edited.edit.flipped, expected_s != s)
    assert edited.edit.homophily[-1] == pytest.approx(np.nanmean(node_homophily(edited)))


@pytest.mark.parametrize("name", ["german", "bail", "credit"])
def test_the_benchmarks_end_balanced(name, benchmark_graph):
    edited = FairESTTransformer(random_state=0).fit_transform(benchmark_graph(name).graph)
    assert np.nanmean(node_homophily(edited)) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("n_groups", [2, 3])
@pytest.mark.parametrize("k", [0, 2])
def test_a_copy_of_s_follows_it_and_does_not_count(n_groups, k):
    G, _ = make_biased_graph(600, n_groups=n_groups, include_s=True, random_state=0)
    edited = FairESTTransformer(k, random_state=0).fit_transform(G)
    assert_array_equal(edited.X[:, -1], edited.s)
    assert (edited.X != G.X).any(axis=0).sum() == k + 1
    assert edge_homophily(edited) == pytest.approx(1 / n_groups, abs=0.05)


def test_one_column_is_always_left_to_learn_from():
    G, _ = make_csbm_s(400, h_y=0.8, h_s=0.9, degree=10, delta_s=2, random_state=0)
    assert FairESTTransformer(k=2).fit(G).reflected_columns_.tolist() == [1]


def test_sparse_features_stay_sparse():
    X, A, s = make_biased_graph(200, include_s=True, random_state=0)[0]
    edit = FairESTTransformer(random_state=0).fit_transform
    assert_allclose(edit((sparse.csr_array(X), A, s)).X.toarray(), edit((X, A, s)).X, atol=1e-6)


def test_unknown_groups_stay_unknown():
    X, A, s = make_biased_graph(600, random_state=0)[0]
    s = np.where(np.arange(600) < 300, s, np.nan)
    edited = FairESTTransformer(random_state=0).fit_transform((X, A, s))
    assert np.isnan(edited.s[300:]).all()
    assert_array_equal(edited.X[300:], X[300:])
    assert edge_homophily(edited) == pytest.approx(0.5, abs=0.07)


def test_group_sizes_can_be_preserved():
    X, A, s = make_biased_graph(2000, n_groups=5, random_state=0)[0]
    G = Graph(X, A, s == 0)
    free, kept = (
        FairESTTransformer(preserve_group_sizes=each, random_state=0).fit_transform(G)
        for each in (False, True)
    )
    assert free.s.mean() > 0.4
    assert abs(kept.s.mean() - 0.2) <= 0.005 + 1e-12
    assert edge_homophily(kept) == pytest.approx(0.2**2 + 0.8**2, abs=0.05)


@pytest.mark.parametrize("group_pull", [0.7, 0.3])
@pytest.mark.parametrize("directed", [False, True])
def test_rewiring_keeps_degrees_and_is_for_training_only(group_pull, directed):
    X, A, s = make_biased_graph(800, group_pull=group_pull, random_state=0)[0]
    G = Graph(X, sparse.triu(A), s, directed=directed)
    edited = FairESTTransformer(rewire=0.8, random_state=0).fit_transform(G)
    for axis in (0, 1):
        assert_array_equal(edited.A.sum(axis=axis), G.A.sum(axis=axis))
    excess = edge_homophily(G) - 0.5
    assert edge_homophily(edited, s) - 0.5 == pytest.approx(0.2 * excess, abs=0.01)
    assert (edited.observed.A != G.A).nnz == 0


def test_prediction_uses_the_observed_graph_and_never_edits(monkeypatch):
    G, y = make_biased_graph(300, random_state=0)
    model = make_pipeline(FairESTTransformer(), FairGNNClassifier(max_epochs=5)).fit(G, y)
    monkeypatch.setattr(fairest, "sweep", None)
    new, new_y = make_biased_graph(300, random_state=1)
    predicted = model[-1].predict(new)
    assert_array_equal(model.predict(new), predicted)
    expected = delta_sp(new_y, predicted, sensitive_features=new.s)
    assert neg_delta_sp_scorer(model[-1], model[0].transform(new), new_y) == pytest.approx(
        -expected
    )


def test_an_edit_outlives_a_refit_and_a_pickle():
    G, _ = make_biased_graph(300, random_state=0)
    balance = FairESTTransformer(random_state=0)
    expected, lazy = balance.fit_transform(G).X, balance.transform(G[5:])
    balance.set_params(k=0, random_state=1).fit(G)
    copy = pickle.loads(pickle.dumps(lazy))
    assert_array_equal(copy.X, expected[5:])
    assert_array_equal(copy.observed.X, G.X[5:])
