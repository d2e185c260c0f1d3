from functools import partial

import numpy as np
import pytest
import torch
from helpers import points
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from torch.nn import functional
from torch.testing import assert_close

from skfairgraph import FairESTTransformer, FairGNNClassifier, Graph, GraphairTransformer
from skfairgraph._graph.outliers import find_fences, soften
from skfairgraph._methods.graphair import fitting
from skfairgraph._methods.graphair.guard_training import NodesByGroup, kernel_discrepancy
from skfairgraph._methods.graphair.random_walks import walk_nodes
from skfairgraph._methods.graphair.rounding import choose_shifts
from skfairgraph._methods.graphair.views import AllPairs, SampledPairs
from skfairgraph.datasets import make_biased_graph, make_dpah
from skfairgraph.metrics import edge_homophily
from skfairgraph.nn import info_nce, relaxed_bernoulli

quick = partial(GraphairTransformer, warmup_epochs=2, max_epochs=4, random_state=0)
G, y = make_biased_graph(200, random_state=0)


def downstream(embedded, labels):
    half = len(labels) // 2
    model = LogisticRegression(max_iter=1000).fit(embedded[:half], labels[:half])
    return points(model, embedded[half:], labels[half:])


def test_the_embedding_hides_the_group_and_keeps_the_label():
    graph, labels = make_biased_graph(5000, n_features=12, degree=8, random_state=5)
    fair, plain = (
        GraphairTransformer(alpha=alpha, random_state=0).fit_transform(graph) for alpha in (1, 0)
    )
    probe = LogisticRegression(max_iter=1000).fit(fair.X[:2500], graph.s[:2500])
    assert roc_auc_score(graph.s[2500:], probe.decision_function(fair.X[2500:])) <= 0.65
    fair, plain = downstream(fair, labels), downstream(plain, labels)
    assert fair["gaps"] <= plain["gaps"] / 2
    assert fair["accuracy"] >= plain["accuracy"] - 8 > 70


def subtle_graph(seed):
    """The group shows in the links, in a column's spread and in two others' product: in no mean."""
    graph, labels = make_biased_graph(3000, group_signal=0, random_state=seed)
    X, sign = graph.X.copy(), 2 * graph.s - 1
    X[:, 5] *= 2 + sign
    X[:, 6] = np.abs(X[:, 6]) * np.sign(X[:, 7]) * sign
    return Graph(X, graph.A, graph.s), labels


def trees_auc(X, target):
    trees = HistGradientBoostingClassifier(max_iter=50, random_state=0)
    return cross_val_score(trees, X, target, cv=2, scoring="roc_auc").mean()


@pytest.mark.parametrize("has_edges", [True, False])
def test_trees_find_the_label_and_not_the_group_on_a_fresh_graph(has_edges):
    (graph, _), (fresh, labels) = subtle_graph(1), subtle_graph(2)
    if not has_edges:
        graph, fresh = (Graph(each.X, None, each.s) for each in (graph, fresh))
    X = GraphairTransformer(random_state=0).fit(graph).transform(fresh).X
    assert trees_auc(X, fresh.s) <= 0.65 < 0.95 < trees_auc(fresh.X, fresh.s)
    assert trees_auc(X, labels) > trees_auc(fresh.X, labels) - 0.08 > 0.7


def test_alpha_and_training_both_hide():
    graph, hidden = subtle_graph(3)[0], slice(1500)

    def leak(**options):
        model = GraphairTransformer(warmup_epochs=0, batch_size=100, **options, random_state=0)
        X = model.fit(graph.hide_groups(hidden)).transform(graph[hidden]).X
        return trees_auc(X, graph.s[hidden])

    trained = leak()
    assert leak(alpha=0) - 0.05 > leak(alpha=0.03) > trained + 0.05
    assert leak(max_epochs=1) > trained + 0.1


def test_a_discrete_column_that_holds_only_the_group_is_dropped():
    graph, _ = make_dpah(h_majority=0.5, h_minority=0.5, random_state=0)
    model = GraphairTransformer(warmup_epochs=0, batch_size=100, random_state=0)
    with pytest.warns(UserWarning, match="the same for every node"):
        assert not model.fit_transform((graph.X, None, graph.s)).X.any()


@pytest.mark.parametrize("n_groups", [2, 3])
def test_scores_that_are_biased_against_a_group_are_corrected_and_not_dropped(n_groups):
    rng = np.random.default_rng(0)
    X, s = rng.normal(size=(4000, 10)), rng.integers(n_groups, size=4000)
    labels = X[:, :3].sum(axis=1) + rng.normal(0, 0.5, 4000) > 0
    X[:, :3] += 3 * s[:, None]
    s[0] = n_groups  # a group of one, whose mean would be that person's row
    model = GraphairTransformer(warmup_epochs=0, batch_size=100, random_state=0)
    embedding = model.fit((X[:2000], None, s[:2000])).transform(Graph(X[2000:])).X
    assert trees_auc(embedding, s[2000:] == 0) <= 0.65
    assert trees_auc(embedding, labels[2000:]) > 0.75
    assert not model.weights_["guard.offsets.means"][n_groups].any()


def test_a_newcomer_without_links_is_hidden_too():
    (graph, _), (new, labels) = (
        make_biased_graph(2000, group_signal=3, random_state=seed) for seed in (1, 2)
    )
    model = GraphairTransformer(warmup_epochs=0, batch_size=100, random_state=0).fit(graph)
    X = model.transform(graph.extend(new.X)).X
    assert trees_auc(X, new.s) <= 0.65 < 0.7 < trees_auc(X, labels)


@pytest.mark.parametrize("h", [0.2, 0.8])
def test_the_dpah_graphs_on_which_the_published_objective_fails(h):
    graph, labels = make_dpah(h_majority=h, h_minority=h, random_state=0)
    guarded, published = (
        downstream(model.fit_transform(graph), labels)["neg_delta_sp"]
        for model in (GraphairTransformer(random_state=0), quick(objective="published"))
    )
    assert -guarded <= 10 < -published


def test_rounding_does_not_cut_between_the_groups():
    rng, s = np.random.default_rng(0), np.arange(4000) % 2
    kept = rng.integers(2, size=4000)
    code = np.c_[kept - 0.55 + 0.1 * s + rng.normal(0, 0.03, 4000), rng.normal(size=4000)]
    shifts = choose_shifts(code, s)
    assert roc_auc_score(s, code[:, 0].round()) > 0.8
    assert roc_auc_score(kept, (code - shifts)[:, 0].round()) > 0.99
    assert shifts[1] == 0


def test_the_kernel_penalty_has_the_expectation_of_the_textbook_mmd():
    torch.manual_seed(0)
    shares = torch.tensor([0.3, 0.7])

    def draw(groups):
        return torch.randn(len(groups), 3) * (1 + groups[:, None]) + groups[:, None]

    def mean_kernel(first, second):
        d = (draw(torch.full((200_000,), first)) - draw(torch.full((200_000,), second))) ** 2
        return ((-d.mean(dim=1)).exp() + (-4 * d.mean(dim=1)).exp()).mean()

    mmd = mean_kernel(0, 0) + mean_kernel(1, 1) - 2 * mean_kernel(0, 1)
    estimates = [
        kernel_discrepancy(draw(groups), functional.one_hot(groups).float(), shares)
        for groups in torch.multinomial(shares, 300 * 200, replacement=True).view(300, 200)
    ]
    assert np.mean(estimates) == pytest.approx(float(shares.prod() * mmd), rel=0.05)


def test_nodes_of_unknown_group_are_drawn_into_the_likely_one():
    rng = np.random.default_rng(0)
    groups, is_unknown = rng.random(30_000) < 0.1, np.arange(30_000) % 2
    inputs = torch.tensor(np.c_[6 * groups + rng.normal(size=30_000), is_unknown, groups]).float()
    nodes = NodesByGroup(torch.stack([inputs, inputs]), np.where(is_unknown, -1, groups), rng)
    drawn, memberships, _ = nodes.draw(5000)
    assert_allclose([memberships[:, 1].mean(), drawn[:, 1].mean()], 0.5, atol=0.03)
    assert (memberships[:, 1] == drawn[:, 2]).float().mean() > 0.98


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("published", [False, True])
def test_the_sampled_edge_loss_has_the_exact_expectation(directed, published):
    rng = np.random.default_rng(0)
    links = Graph(np.ones((30, 1)), rng.random((30, 30)) < 0.1, directed=directed).data.links
    z = torch.tensor(rng.normal(size=(30, 3)), dtype=torch.float32)

    def loss(pairs):
        return pairs.loss(pairs.score(z)).item()

    exact = loss(AllPairs(links, published, "cpu", as_sparse=False))
    samples = [loss(SampledPairs(links, published, "cpu", rng)) for _ in range(400)]
    assert np.mean(samples) == pytest.approx(exact, abs=3 * np.std(samples) / 20)
    if published:
        others, A = ~np.eye(30, dtype=bool), torch.tensor(links.A.toarray())
        expected = functional.binary_cross_entropy((z @ z.T).sigmoid()[others], A[others])
        assert exact == pytest.approx(expected.item(), rel=1e-4)


def test_the_contrastive_loss_and_its_gradient():
    torch.manual_seed(0)
    views = torch.randn(2, 300, 20, dtype=torch.float64, requires_grad=True)
    unit = functional.normalize(views.flatten(0, 1))
    scores = (unit @ unit.T / 0.07).fill_diagonal_(-torch.inf)
    expected = functional.cross_entropy(scores, torch.arange(600).roll(300))
    loss = info_nce(*views)
    assert_close(loss, expected)
    assert_close(torch.autograd.grad(loss, views), torch.autograd.grad(expected, views))
    sampled = [info_nce(*views, torch.randperm(300)[:200]).item() for _ in range(10)]
    assert np.mean(sampled) == pytest.approx(expected.item(), rel=0.03)


def test_the_draw_is_a_rounded_relaxed_bernoulli():
    torch.manual_seed(0)
    chances, noise = torch.rand(2, 50, dtype=torch.float64)
    relaxed = (chances.requires_grad_().logit() - noise.logit()).sigmoid()
    drawn = relaxed_bernoulli(chances, noise)
    assert_close(drawn, relaxed.round())
    assert_close(*(torch.autograd.grad(each.sum(), chances) for each in (drawn, relaxed)))


def test_random_walks_follow_the_edges():
    ring = Graph(np.ones((1000, 1)), [(n, (n + 1) % 1000) for n in range(1000)], directed=True).A
    nodes = walk_nodes(ring, 1, 3, np.random.default_rng(0))
    assert (nodes - nodes[0]).tolist() == [0, 1, 2, 3]
    assert len(walk_nodes(sparse.csr_array((9, 9)), 4, 3, np.random.default_rng(0))) == 4


@pytest.mark.parametrize("encoder", ["gcn", "gat"])
@pytest.mark.parametrize("solver", ["exact", "sampled"])
@pytest.mark.parametrize("batch_size", [None, 30])
def test_every_way_to_train_lowers_the_losses(encoder, solver, batch_size):
    model = quick(encoder=encoder, solver=solver, batch_size=batch_size, learning_rate=3e-3)
    embedded = model.set_params(warmup_epochs=5, max_epochs=25, gamma=10).fit_transform(G)
    for term in ("contrastive", "feature"):
        assert model.history_[term][-5:].mean() < model.history_[term][5:10].mean()
    assert downstream(embedded, y)["accuracy"] > 60


def test_the_fair_view_and_the_ablations():
    model = quick().fit(G)
    X, A, s = model.augment(G)
    assert_array_equal(model.augment(G[5:]).X, X[5:])
    assert (A != A.T).nnz == 0
    assert 0.5 < A.nnz / G.A.nnz < 1.5
    assert edge_homophily((X, A, s)) < edge_homophily(G) - 0.03
    means = soften(G.X, find_fences(G.X)).mean(axis=0)
    assert_allclose(np.where(X == G.X, 0, X - means), 0, atol=1e-6)
    assert (X != G.X).any()
    assert_array_equal(quick(feature_masking=False).fit(G).augment(G).X, G.X)
    assert (quick(edge_perturbation=False).fit(G).augment(G).A != G.A).nnz == 0
    assert not quick(alpha=0).fit(G).history_["adversarial"].any()


def test_wide_sparse_features():
    X = sparse.random_array((200, 30_000), density=1e-3, format="csr", random_state=0)
    model = quick(hidden_size=8).fit((X, G.A, G.s))
    assert 0 < model.augment((X, G.A, G.s)).X.count_nonzero() < X.nnz
    assert model.transform((X, G.A, G.s)).X.std() > 0.5


def test_the_folds_of_a_search_share_one_fit(monkeypatch):
    fits, make_epoch = [], fitting.make_epoch
    monkeypatch.setattr(fitting, "make_epoch", lambda *args: fits.append(1) or make_epoch(*args))
    pipeline = make_pipeline(quick(), FairGNNClassifier(max_epochs=5, random_state=0))
    GridSearchCV(pipeline, {"graphairtransformer__alpha": [1, 2]}, cv=3).fit(Graph(*G), y)
    assert len(fits) == 2


def test_processes_share_a_fit_through_a_folder(tmp_path):
    pipeline = make_pipeline(quick(memory=str(tmp_path)), LogisticRegression(max_iter=1000))
    cross_validate(pipeline, Graph(*G), y, cv=4, n_jobs=2, error_score="raise")
    assert len(list(tmp_path.rglob("output.pkl"))) == 1


def test_after_an_edit_the_array_is_edited_for_fitting_only():
    edited, model = FairESTTransformer(random_state=0).fit_transform(G), quick()
    assert (np.asarray(model.fit_transform(edited)) != model.transform(G).X).any()
    assert_array_equal(np.asarray(model.transform(edited)), model.transform(G).X)


def test_errors_say_what_to_try():
    with pytest.raises(ValueError, match="solver='sampled'"):
        quick(solver="exact").fit(make_biased_graph(9000, degree=1, random_state=0)[0])
    with pytest.raises(FloatingPointError, match=r"edge is nan.*learning_rate"):
        quick(learning_rate=1e20).fit(G)
