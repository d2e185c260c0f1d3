"""The torch parts, against PyG's and torch's own with the same weights."""

import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn
from torch.testing import assert_close
from torch_geometric import nn as pyg

from skfairgraph import Graph
from skfairgraph._graph.operators import operator_rows
from skfairgraph.nn import Reader, make_encoder
from skfairgraph.nn._layers import Dropout
from skfairgraph.nn._sparse import Pattern, SparseMatrix

N_NODES, N_FEATURES = 200, 5
ONES = np.ones(N_FEATURES, "f4")
UNCENTRED = {"low": -np.inf * ONES, "high": np.inf * ONES, "tail": ONES, "factor": ONES}
UNSCALED = {**UNCENTRED, "offset": 0 * ONES, "mean": 0 * ONES}


def random_graph(directed, weighted=False):
    rng = np.random.default_rng(0)
    A = sparse.random_array((N_NODES, N_NODES), density=0.015, random_state=rng)
    return Graph(
        rng.normal(size=(N_NODES, N_FEATURES)), A if weighted else A > 0, directed=directed
    )


def through_pyg(name, layer, h, edges, weights, n_layers):
    """One of our layers, with PyG's convolution in place of ours."""
    first, *rest = layer
    n_in, width = h.shape[1], 16
    if name == "gcn":
        if rest and isinstance(rest[0], nn.Linear):
            h, first, rest = first(h), rest[0], rest[1:]
        conv = pyg.GCNConv(width, width)
        conv.lin.weight, conv.bias = first.weight, first.bias
        h = conv(h, edges, weights)
    elif name == "gin":
        conv = pyg.GINConv(nn.Identity())
        conv.nn = first
        h = conv(h, edges)
    elif name == "sage":
        conv = pyg.SAGEConv(n_in, width)
        conv.lin_l.weight.data, conv.lin_r.weight.data = first.weight.split(n_in, dim=1)
        conv.lin_l.bias = first.bias
        h = conv(h, edges)
    elif name == "gat":
        conv = pyg.GATConv(n_in, width)
        conv.lin.weight, conv.bias = first.linear.weight, first.bias
        conv.att_src.data, conv.att_dst.data = (
            v.view(1, 1, -1) for v in (first.source, first.target)
        )
        h = conv(h, edges)
    elif name == "sgc":
        conv = pyg.SGConv(n_in, width, K=n_layers)
        conv.lin.weight, conv.lin.bias = first.weight, first.bias
        h = conv(h, edges, weights)
    else:
        h = h @ first.weight.T + first.bias
    return nn.Sequential(*rest)(h)


@pytest.mark.parametrize("name", ["gcn", "gin", "sage", "gat", "sgc", "mlp"])
@pytest.mark.parametrize("n_layers", [1, 3])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_against_pyg(name, n_layers, directed, is_sparse):
    torch.manual_seed(0)
    G = random_graph(directed, weighted=name in ("gcn", "sgc"))
    encoder = make_encoder(name, N_FEATURES, 16, n_layers, 0.5).eval()
    for tensor in encoder.state_dict().values():
        if tensor.is_floating_point() and tensor.ndim == 1:
            tensor.uniform_(0.5, 1.5)
    data = G.to_pyg()
    expected = data.x
    for layer in encoder.layers:
        expected = through_pyg(name, layer, expected, data.edge_index, data.edge_weight, n_layers)
    reader = Reader(G.data, encoder.plan, UNCENTRED if is_sparse else UNSCALED)
    for rows in (np.array([9, 2, 9]), np.arange(N_NODES)):
        for raw in [False] if is_sparse else [False, True]:
            assert_close(encoder(reader.batch(rows, raw=raw)), expected[rows], atol=1e-4, rtol=1e-4)


def test_a_users_model_sees_the_edges_as_pyg_does():
    G = random_graph(directed=True, weighted=True)
    encoder, data = make_encoder(pyg.GCNConv, N_FEATURES, 4, 1, 0), G.to_pyg()
    batch = Reader(G.data, encoder.plan, UNSCALED).batch(np.array([5, 1]))
    assert_close(encoder(batch), encoder.model(data.x, data.edge_index, data.edge_weight)[[5, 1]])


def test_sparse_gradients():
    pattern = Pattern.of(sparse.random_array((5, 7), density=0.4, format="csr", random_state=0))
    values, left, right = (
        torch.randn(*shape, dtype=torch.float64, requires_grad=True)
        for shape in [(14,), (5, 3), (7, 3)]
    )
    assert torch.autograd.gradcheck(lambda v, x: SparseMatrix(pattern, v) @ x, (values, right))
    assert torch.autograd.gradcheck(pattern.dots, (left, right))


@pytest.mark.parametrize("operator", ["gcn", "sum", "mean"])
def test_sampled_neighbours_keep_the_expectation(operator):
    rng, rows = np.random.default_rng(0), np.array([3, 0, 17])
    links = Graph(np.ones((30, 1)), rng.random((30, 30)), directed=True).data.links
    samples = [operator_rows(links, operator, rows, (18, rng)) for _ in range(2000)]
    exact = operator_rows(links, operator, rows).toarray()
    assert max(each.nnz for each in samples) <= 21
    np.testing.assert_allclose(sum(samples).toarray() / 2000, exact, rtol=0.2)


def test_dropout_drops_each_unit_at_its_rate():
    torch.manual_seed(0)
    dropout = Dropout(0.25)
    draws = torch.stack([dropout(torch.ones(4, 4)) for _ in range(3000)])
    assert_close(draws.mean(dim=0), torch.ones(4, 4), atol=0.05, rtol=0)
    assert (draws == 0).float().mean() == pytest.approx(0.25, abs=0.02)
