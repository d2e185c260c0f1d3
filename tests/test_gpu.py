"""Every network learns on a GPU what it learns on the CPU. Without a GPU, these are skipped."""

import numpy as np
import pytest
import torch
from helpers import all_estimators, name_of, predicts
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from torch_geometric.nn import GCN

from skfairgraph import FairGNNClassifier, Graph, GraphairTransformer
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import leakage

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

G, y = make_biased_graph(2000, random_state=0)
WORDS = sparse.random_array((2000, 70_000), density=1e-4, rng=0)
GRAPHS = {
    "dense": G,
    "wide and sparse": Graph(sparse.hstack([G.X, WORDS]).tocsr(), G.A, G.s),
    "some groups unknown": G.hide_groups(slice(0, None, 2)),
    "no edges": Graph(G.X, None, G.s),
}
NETWORKS = [each for each in all_estimators() if hasattr(each, "device")]
ENCODERS = ["gcn", "gin", "sage", "gat", "sgc", "mlp"]


def on_both(estimator, graph, **options):
    """The estimator fitted on the CPU and on the GPU, with a classifier after a transformer."""
    for device in ("cpu", "cuda"):
        model = clone(estimator).set_params(device=device, **options)
        if not predicts(model):
            model = make_pipeline(model, FairGNNClassifier("mlp", lam=0, random_state=0))
        yield model.fit(graph, y)


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("estimator", NETWORKS, ids=name_of)
def test_every_estimator_scores_as_on_the_cpu(estimator, graph):
    # The two devices draw different dropout masks and samples.
    graph = GRAPHS[graph]
    cpu, gpu = (each.score(graph, y) for each in on_both(estimator, graph, max_epochs=60))
    assert gpu == pytest.approx(cpu, abs=0.08)


@pytest.mark.parametrize("batch_size", [None, 256])
@pytest.mark.parametrize("n_layers", [1, 2])
@pytest.mark.parametrize("encoder", ENCODERS)
def test_without_dropout_the_probabilities_are_the_same(encoder, n_layers, batch_size):
    model = FairGNNClassifier(
        encoder, n_layers=n_layers, batch_size=batch_size, dropout=0, max_epochs=5, random_state=0
    )
    cpu, gpu = (each.predict_proba(G) for each in on_both(model, G))
    assert_allclose(gpu, cpu, atol=0.005)


def test_a_pyg_model_gives_the_same_probabilities():
    model = FairGNNClassifier(GCN(G.shape[1], 8, 2), dropout=0, max_epochs=5, random_state=0)
    cpu, gpu = (each.predict_proba(G) for each in on_both(model, G))
    assert_allclose(gpu, cpu, atol=0.005)


@pytest.mark.parametrize(
    "options",
    [{"solver": "exact"}, {"batch_size": 100}, {"encoder": "gat"}, {"objective": "published"}],
    ids=str,
)
def test_graphair_hides_as_on_the_cpu(options):
    model, hidden = GraphairTransformer(warmup_epochs=5, random_state=0, **options), slice(1000)
    cpu, gpu = (
        leakage(each[0].transform(G[hidden]))["linear"]
        for each in on_both(model, G.hide_groups(hidden))
    )
    assert gpu == pytest.approx(cpu, abs=0.08)


def test_a_fit_leaves_the_gpu_generator_as_it_was():
    before = torch.cuda.get_rng_state()
    FairGNNClassifier("sage", n_layers=2, max_epochs=3, device="cuda", random_state=0).fit(G, y)
    assert np.array_equal(torch.cuda.get_rng_state(), before)
