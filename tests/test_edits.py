import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skfairgraph import EDITSTransformer, Graph
from skfairgraph._graph.outliers import find_fences
from skfairgraph._methods.edits.solver import Settings, Solver
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import attribute_bias, structural_bias
from skfairgraph.nn._sparse import SparseMatrix

G, _ = make_biased_graph(120, include_s=True, random_state=0)


def dense_change(solver):
    return torch.tensor(SparseMatrix(solver.pattern, solver.change).to_scipy().toarray())


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("n_candidates", [3, None])
def test_each_sparse_step_is_the_dense_one_by_autograd(directed, n_candidates):
    graph = Graph(G.X, sparse.triu(G.A), G.s, directed=directed)
    solver = Solver(
        graph.data,
        Settings(0.3, 0.8, 0.25, 1, n_candidates, 0.003, 100, 0),
        find_fences(G.X),
        "cpu",
    )
    for epoch in range(20):
        solver.epoch(epoch)
    assert solver.change.max() > 0 > solver.change.min()

    B = torch.tensor(graph.A.toarray().T) + torch.eye(120) + dense_change(solver)
    theta = solver.theta.clone().requires_grad_()
    Z, w = solver.x * theta, solver.critic * solver.hop_weights
    gap = solver.r @ (Z @ w[0] + B.requires_grad_() @ Z @ w[1] + B @ B @ Z @ w[2])
    for_B, for_theta = torch.autograd.grad(gap, (B, theta))
    hops = solver._backward_hops(solver.r)
    left, right = solver.edge_gradient(hops)
    assert_allclose(left @ right.T, for_B if directed else (for_B + for_B.T) / 2, atol=1e-9)
    assert_allclose((solver.critic * solver._column_gaps(hops)).sum(dim=0), for_theta, atol=1e-7)


def test_a_few_candidates_remove_nearly_as_much_bias_as_all_pairs():
    unedited, all_pairs, few = (
        EDITSTransformer(**options, random_state=0).fit_transform(G)
        for options in ({"threshold": 1}, {"n_candidates": None}, {"n_candidates": 5})
    )
    assert_array_equal(few.feature_names, all_pairs.feature_names)
    assert (few.A != all_pairs.A).nnz > 0
    removed = [structural_bias(unedited) - structural_bias(each) for each in (all_pairs, few)]
    assert removed[0] > 0.1 * structural_bias(unedited)
    assert removed[1] > 0.75 * removed[0]


def test_the_device_is_obeyed_on_a_new_graph():
    model = EDITSTransformer(device="cpu", max_epochs=2).fit(G).set_params(device="cuda:99")
    with pytest.raises(ValueError, match="cuda:99"):
        model.transform(G.subgraph(slice(60)))


def test_the_edited_graph():
    model = EDITSTransformer(n_drop=2, random_state=0)
    edited = model.fit_transform(G)
    assert edited.observed is edited
    assert 8 in model.dropped_columns_
    assert_array_equal(edited.X, np.delete(G.X, model.dropped_columns_, axis=1))
    assert (edited.A != edited.A.T).nnz == 0
    assert set(edited.A.data) == {1}
    assert (edited.A > G.A).nnz > 0
    unedited = model.set_params(threshold=1).fit_transform(G)
    assert (unedited.A != G.A).nnz == 0
    assert structural_bias(edited) < structural_bias(unedited) < structural_bias(G)


def test_german(benchmark_graph):
    german = benchmark_graph("german").graph
    assert attribute_bias(german) == pytest.approx(0.006328, abs=1e-6)
    assert structural_bias(german, as_published=True) == pytest.approx(0.010396, abs=1e-6)
    assert structural_bias(german) == pytest.approx(0.009752, abs=1e-6)
    edited = EDITSTransformer(n_drop=4, random_state=0).fit_transform(german)
    assert not {"Gender", "Single"} & set(edited.feature_names)
    assert structural_bias(edited) < 0.6 * structural_bias(german)


def test_refusals():
    with pytest.raises(ValueError, match=r"EDITSTransformer.*has 3.*FairESTTransformer"):
        EDITSTransformer().fit(make_biased_graph(60, n_groups=3, random_state=0)[0])
    with pytest.raises(ValueError, match="none of the 9 columns"):
        EDITSTransformer(n_drop=9).fit(G)
    with pytest.raises(ValueError, match="limit is 5,000"):
        EDITSTransformer(n_candidates=None).fit(make_biased_graph(5001, random_state=0)[0])


@pytest.mark.parametrize("by_subgraph", [False, True])
def test_the_edges_of_a_single_group_stay_as_they_are(by_subgraph):
    model, nodes = EDITSTransformer(random_state=0).fit(G), np.flatnonzero(G.s == 0)
    alike = G.subgraph(nodes)
    if not by_subgraph:
        X = pd.DataFrame(alike.X, columns=G.feature_names)
        alike = Graph(X, alike.A, pd.Categorical(alike.s, categories=[0, 1]))
    edited = model.transform(alike)
    assert (edited.A != alike.A).nnz == 0
    assert_array_equal(edited.X, np.delete(alike.X, model.dropped_columns_, axis=1))
    refitted = model.fit(alike)
    assert not refitted.gaps_in_sample_
    assert not len(refitted.dropped_columns_)
