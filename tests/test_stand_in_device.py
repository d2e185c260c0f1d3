"""Every network keeps its tensors on one device, and learns there what it learns on the CPU."""

import pytest
import torch
from helpers import all_estimators, name_of, output
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from stand_in import stand_in
from torch_geometric.nn import GCN

from skfairgraph import FairGNNClassifier, Graph, GraphairTransformer
from skfairgraph.datasets import make_biased_graph

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

G, y = make_biased_graph(150, random_state=0)
G = G.hide_groups(slice(0, None, 5))
BRIEF = {"max_epochs": 2, "warmup_epochs": 1, "stage_epochs": 2, "random_state": 0}


def check(estimator, graph=G):
    brief = {name: BRIEF[name] for name in BRIEF.keys() & estimator.get_params().keys()}
    expected = output(clone(estimator).set_params(device="cpu", **brief).fit(graph, y), graph)
    with stand_in() as device:
        model = clone(estimator).set_params(device=device, **brief).fit(graph, y)
    assert_allclose(output(model, graph), expected, atol=0.01)


def test_the_stand_in_refuses_what_a_gpu_does():
    with stand_in() as device:
        remote = torch.ones(2, device=device)
        assert (remote * torch.tensor(2.0)).numpy(force=True).tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="two devices"):
            remote + torch.ones(2)
        with pytest.raises((RuntimeError, TypeError), match="numpy"):
            remote.numpy()


@pytest.mark.parametrize(
    "estimator", [each for each in all_estimators() if hasattr(each, "device")], ids=name_of
)
def test_every_estimator(estimator):
    check(estimator)


@pytest.mark.parametrize("encoder", ["gcn", "gin", "sage", "gat", GCN(8, 4, 2)], ids=str)
def test_deep_encoders(encoder):
    check(FairGNNClassifier(encoder, n_layers=2, batch_size=64))


@pytest.mark.parametrize("n_columns", [300, 70_000])
def test_sparse_features(n_columns):
    words = sparse.random_array((150, n_columns), density=2 / n_columns, rng=0)
    graph = Graph(words, G.A, G.s)
    check(FairGNNClassifier("sage"), graph)
    check(GraphairTransformer(objective="published", hidden_size=4), graph)


@pytest.mark.parametrize(
    "options", [{"solver": "sampled"}, {"batch_size": 20}, {"encoder": "gat"}], ids=str
)
def test_graphair(options):
    check(GraphairTransformer(**options))
