"""The shortcuts of a built-in encoder, against its layers one after another."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import sparse
from torch.testing import assert_close

from skfairgraph import FairGNNClassifier, Graph
from skfairgraph._graph import aggregation
from skfairgraph._tasks.logits import Head
from skfairgraph.datasets import make_biased_graph
from skfairgraph.nn import Network, Reader, make_encoder, seeded
from skfairgraph.nn._mostly_zero import MostlyZero
from skfairgraph.nn._network import forward_both
from skfairgraph.nn._runtime import named_tensors
from skfairgraph.nn._shallow import compile_shallow

ENCODERS = ["gcn", "gin", "sage", "gat", "sgc", "mlp"]
G, y = make_biased_graph(300, degree=3, random_state=0)
COUNTS = (sparse.random_array((300, 400), density=0.01, rng=0) * 5).ceil()
WEIGHTED = sparse.random_array((300, 300), density=0.007, rng=1)  # with isolated nodes
GRAPHS = {"dense": G, "mostly zero": Graph(COUNTS, WEIGHTED, G.s, directed=True)}
FLOAT32 = {"atol": 2e-5, "rtol": 1e-4}


class LayerByLayer(FairGNNClassifier):
    """A subclass takes no shortcuts."""


def two_passes(network, batch):
    """The outputs and gradients in training, the buffers after it, and the output to predict."""
    results = []
    with seeded(1):
        for _ in range(2):
            output = network(batch)
            results += [output, *torch.autograd.grad(output.sin().sum(), network.parameters())]
    return [*results, *named_tensors(network).values(), network.eval()(batch)]


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize(("n_layers", "dropout"), [(1, 0.5), (2, 0.0), (3, 0.25)])
@pytest.mark.parametrize("name", ENCODERS)
def test_outputs_and_gradients_are_those_of_the_layers(name, n_layers, dropout, graph):
    data, nodes = GRAPHS[graph].data, np.r_[7, 299:50:-1]
    with seeded(0):
        plain = Network(make_encoder(name, data.X.shape[1], 8, n_layers, dropout), Head(8, 3))
        for each in plain.parameters():
            each.detach().add_(0.1 * torch.randn_like(each))
    fast = deepcopy(plain.double())
    fast._allows_shortcuts = True
    reader = replace(Reader.fit(data, plain.encoder.plan), dtype=torch.float64)
    batch = replace(reader, skips_zeros=True).batch(nodes)
    assert isinstance(batch.x, MostlyZero) == (graph == "mostly zero" and name != "gin")
    expected = two_passes(plain, reader.batch(nodes))
    # The dense aggregates were rounded to float32.
    assert_close(two_passes(fast, batch), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("width", "dropout"), [(1, 0.0), (7, 0.25)])
@pytest.mark.parametrize("name", ["gcn", "gin", "sage", "sgc", "mlp"])
def test_the_compiled_passes_are_those_of_the_layers(name, width, dropout, n_classes):
    with seeded(0):
        plain = Network(make_encoder(name, G.shape[1], width, 1, dropout), Head(width, n_classes))
        for each in plain.parameters():
            each.detach().add_(0.1 * torch.randn_like(each))
    fast = deepcopy(plain)
    fast._allows_shortcuts = True
    shallow, reader = compile_shallow(fast, 300), Reader.fit(G.data, plain.encoder.plan)
    first, second = reader.batch(np.arange(201)), reader.batch(np.arange(150, 250))
    for other in [None, second, None]:  # the dropout's long draw is made anew, and then reused
        with seeded(1):
            expected = forward_both(plain, first, other) if other else plain(first)
        with seeded(1):
            assert_close(torch.tensor(shallow.forward(first, other).T), expected, **FLOAT32)
        start = expected.detach().cos() / len(expected)
        assert_close(
            shallow.gradients_of(start.numpy().T.copy(), tuple(fast.parameters())),
            torch.autograd.grad(expected, plain.parameters(), start),
            **FLOAT32,
        )
    assert_close(named_tensors(fast), named_tensors(plain))
    fast.eval()
    assert_close(torch.tensor(shallow.forward(second).T), plain.eval()(second), **FLOAT32)


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize(
    ("name", "n_layers"), [("gcn", 1), ("gin", 1), ("sage", 1), ("sage", 2), ("gcn", 2), ("gat", 1)]
)
def test_a_fit_is_the_same_with_and_without_them(name, n_layers, graph):
    fast, plain = (
        kind(name, n_layers=n_layers, max_epochs=2, random_state=0).fit(GRAPHS[graph], y)
        for kind in (FairGNNClassifier, LayerByLayer)
    )
    assert_allclose(*(each.predict_proba(GRAPHS[graph]) for each in (fast, plain)), atol=2e-3)


@pytest.mark.parametrize(
    ("name", "n_columns", "width", "n_classes"),
    [("sgc", 20, 2048, 2), ("gcn", 768, 16, 100), ("mlp", 768, 64, 2), ("gat", 8, 16, 2)],
)
def test_large_networks_are_left_to_torch(name, n_columns, width, n_classes):
    network = Network(make_encoder(name, n_columns, width), Head(width, n_classes))
    network._allows_shortcuts = True
    assert compile_shallow(network, 200) is None


@pytest.mark.parametrize(("name", "n_layers"), [("gcn", 1), ("sage", 2)])
def test_a_fit_that_overflows_says_so(name, n_layers):
    model = FairGNNClassifier(name, n_layers=n_layers, learning_rate=1e12, penalty="train")
    with pytest.raises(FloatingPointError, match="diverged"):
        model.set_params(max_epochs=2, updates_per_epoch=3, random_state=0).fit(G, y)


def test_a_full_batch_samples_no_neighbours(monkeypatch):
    def probabilities(batch_size):
        model = FairGNNClassifier(n_layers=2, lam=0, max_epochs=2, batch_size=batch_size)
        return model.set_params(random_state=0).fit(graph, labels).predict_proba(graph)

    graph, labels = make_biased_graph(300, degree=30, random_state=0)
    exact = probabilities(None)
    monkeypatch.setattr(aggregation, "MAX_EXACT_EDGES", 100)
    monkeypatch.setattr(aggregation, "SAMPLED_EDGES", 100)
    assert_allclose(probabilities(None), exact)
    assert not np.allclose(probabilities(300), exact, atol=1e-4)
