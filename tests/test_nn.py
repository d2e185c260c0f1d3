"""The trainer's parts, and its shortcuts against plain torch."""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from helpers import make_trainer
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch_geometric.nn import GCNConv

from skfairgraph import FairGNNClassifier, Graph
from skfairgraph._base.network import NetworkEstimator
from skfairgraph._tasks.base import Nodes
from skfairgraph._tasks.splits import hold_out, stratified_folds
from skfairgraph.base import NetworkClassifier
from skfairgraph.datasets import make_biased_graph
from skfairgraph.exceptions import ConstantPredictionWarning
from skfairgraph.nn import (
    Adam,
    DecisionGaps,
    ProbabilityGaps,
    RawBatch,
    Reader,
    Task,
    cross_entropy,
    make_encoder,
    penalised_loss,
)

G, y = make_biased_graph(300, base_rate_gap=0.3, random_state=0)
THREE = make_biased_graph(300, n_classes=3, n_groups=3, base_rate_gap=0.3, random_state=0)


def gradients(loss, module):
    return torch.autograd.grad(loss, list(module.parameters()), retain_graph=True)


def test_cross_entropy_against_torch():
    logits, targets = torch.rand(2, 9, 3, generator=torch.Generator().manual_seed(0))
    assert_close(cross_entropy(logits, targets), functional.cross_entropy(logits, targets))
    with pytest.raises(ValueError, match="class codes"):
        cross_entropy(logits, targets.argmax(dim=1))


def test_the_tasks_loss_is_the_weighted_cross_entropy():
    trainer = make_trainer(*THREE, sample_weight=1 + np.arange(300) % 5)
    batch = next(trainer.labelled_batches())
    logits, weights = trainer.network(batch), torch.tensor(1.0 + batch.nodes % 5).float()
    each = functional.cross_entropy(logits, torch.tensor(THREE[1][batch.nodes]), reduction="none")
    assert_close(trainer.task.loss(logits, batch), each @ weights / weights.sum())
    changed = replace(batch, y=0 * batch.y, weights=torch.ones(300))
    assert_close(trainer.task.loss(logits, changed), functional.cross_entropy(logits, changed.y))


@pytest.mark.parametrize("lasso", [0, 0.3])
def test_adam_against_torch(lasso):
    torch.manual_seed(0)
    ours, x = nn.Linear(3, 2), torch.randn(9, 3)
    ours.weight = nn.Parameter(torch.randn(3, 2).T)  # not contiguous
    theirs = deepcopy(ours)
    optimiser = Adam(ours.parameters(), 0.01, 0.1)
    reference = torch.optim.Adam(theirs.parameters(), 0.01, weight_decay=0.1)
    if lasso:
        optimiser.add_group_lasso(ours.weight, x, lasso)

    def loss(layer, step):  # every third step leaves the bias out
        return (layer(x) if step % 3 else x @ layer.weight.T).square().mean()

    for step in range(30):
        optimiser.step(loss(ours, step))
        reference.zero_grad()
        (loss(theirs, step) + lasso * x.std(dim=0) @ theirs.weight.norm(dim=0)).backward()
        reference.step()
    assert_close(ours.state_dict(), theirs.state_dict())


def test_a_graph_from_before_a_step_is_refused():
    first, second = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    stale = (first * second).sum()
    Adam([first], 0.1).step(first.sum())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()


def test_an_optimiser_moves_its_own_parameters_alone():
    first, second = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    earlier = Adam([first], 0.1)
    earlier.step((first * second).sum())
    assert (first.tolist(), second.tolist()) == (pytest.approx([0.9, 0.9]), [1, 1])
    Adam([first, second], 0.1).step((second - first / 2).sum(), carry_over=earlier)
    assert first.tolist() == pytest.approx([0.8, 0.8])  # 1 − 0.5 is still uphill


def test_the_published_penalty_on_a_worked_example():
    p = torch.tensor([0.9, 0.7, 0.2, 0.5, 0.1, 0.3])
    graph = Graph(np.eye(6), s=["a", "a", "a", "b", "b", None])

    def penalty(labels):
        trainer = make_trainer(graph, labels)
        logits = torch.stack([1 - p, p], dim=1).log()
        return ProbabilityGaps(trainer)(logits, next(trainer.labelled_batches())).item()

    assert penalty([1, 1, 0, 1, 0, 1]) == pytest.approx((0.6 - 0.3) + (0.8 - 0.5))
    assert penalty([1, 1, 0, 0, 0, 1]) == pytest.approx(0.6 - 0.3)


def test_the_published_penalty_against_autograd():
    trainer = make_trainer(*THREE)
    batch = next(trainer.labelled_batches())
    logits = trainer.network(batch)
    p = logits.softmax(dim=1)

    def widest(label, members):
        rates = torch.stack([p[members & (batch.s == group), label].mean() for group in range(3)])
        return rates.max() - rates.min()

    expected = max(widest(label, True) for label in range(3))
    expected = expected + max(widest(label, batch.y == label) for label in range(3))
    penalty = ProbabilityGaps(trainer)(logits, batch)
    assert_close(penalty, expected)
    assert_close(gradients(3 * penalty, trainer.network), gradients(3 * expected, trainer.network))


@pytest.mark.parametrize(("graph", "labels"), [(G, y), THREE], ids=["two by two", "three by three"])
def test_the_default_penalty_against_a_plain_version_of_the_manuals_account(graph, labels):
    # The graph is small enough for the sample to hold every node, and the priors are shifted.
    others = 200 + np.flatnonzero(labels[200:] | (np.arange(100) % 3 == 0))
    trainer = make_trainer(graph[:200], labels[:200], validation=(graph[others], labels[others]))
    network, penalty, batch = (
        trainer.network,
        DecisionGaps(trainer),
        next(trainer.labelled_batches()),
    )
    n_groups, classes = len(set(graph.s)), [1] if labels.max() == 1 else range(3)
    is_training, recent = np.arange(300) < 200, {}
    for _ in range(3):
        logits = network(trainer.reader.batch(range(300))) + torch.tensor(trainer.task.logit_shift)
        value, surrogate = 0, 0
        for label in classes:
            for term, among in enumerate([True, is_training & (labels == label)]):
                members = [among & (graph.s == group) for group in range(n_groups)]
                sizes = torch.tensor([each.sum() for each in members])
                weights = sizes / (sizes + 30) * 2 / n_groups
                decisions, sharp = (
                    (logits.argmax(dim=1) == label) * 1.0,
                    (2 * logits).softmax(dim=1),
                )
                distances, smooth = (
                    (rates := torch.stack([each[rows].mean() for rows in members]).float())
                    - rates @ weights / weights.sum()
                    for each in (decisions, sharp[:, label])
                )
                recent[label, term] = (recent.get((label, term), 0) + distances) / 2
                value += weights @ distances.abs()
                surrogate += (weights * (recent[label, term] / 0.04).clamp(-1, 1)) @ smooth
        ours = penalty(network(batch), batch)
        assert_close(ours, value)
        expected = gradients(1.25 * 200 / (200 + 90) * surrogate, network)
        assert_close(gradients(ours, network), expected, atol=1e-5, rtol=1e-3)
        assert expected[0].abs().max() > 0.01
        trainer.optimiser(network).step(trainer.task.loss(network(batch), batch))


@pytest.mark.parametrize("kind", [ProbabilityGaps, DecisionGaps])
@pytest.mark.parametrize(
    ("encoder", "n_layers"), [("gcn", 1), ("gcn", 2), ("mlp", 1), (GCNConv, 1)]
)
def test_the_penalised_loss_is_the_sum_of_its_terms(kind, encoder, n_layers):
    options = {"encoder": encoder, "n_layers": n_layers, "dropout": 0}
    fused, plain = (make_trainer(*THREE, 1 + THREE[1], **options) for _ in range(2))
    ours = penalised_loss(fused, next(fused.labelled_batches()), kind(fused), 0.7)
    gaps, batch = kind(plain), next(plain.labelled_batches())
    logits = plain.network(batch)
    loss, penalty = plain.task.loss(logits, batch), gaps(logits, batch)
    assert_close(ours.terms()["loss"], loss)
    assert ours.terms()["penalty"] == pytest.approx(penalty.item())
    assert_close(
        ours.gradients(tuple(fused.network.parameters())),
        gradients(loss + 0.7 * penalty, plain.network),
    )


@pytest.mark.parametrize("encoder", ["gcn", "gin", "sage"])
def test_dropping_edges_keeps_a_mean_a_mean(encoder):
    torch.manual_seed(0)
    batch = Reader.fit(G.data, make_encoder(encoder, 8, 4).plan).batch(range(300), raw=True)
    thinned = batch.drop_edges(0.1).with_features(batch.x).drop_edges(0.1)
    before, after = (each.blocks[0].matrix.to_scipy() for each in (batch, thinned))
    assert after.count_nonzero() == pytest.approx(0.81 * before.nnz, rel=0.03)
    assert after.sum() == pytest.approx(before.sum() * (0.81 if encoder == "gin" else 1), rel=0.03)


def test_a_network_that_reads_raw_batches_gets_no_others():
    trainer = make_trainer(G, y)
    trainer.network.reads_raw_batches = True
    batches = next(trainer.labelled_batches()), next(trainer.group_batches())
    assert {type(each) for each in (*batches, trainer.validation_batch())} == {RawBatch}


def test_a_users_model_loses_the_dropped_edges():
    torch.manual_seed(0)
    batch = Reader.fit(G.data, make_encoder(GCNConv, 8, 4).plan).batch([0], raw=True)
    kept = batch.drop_edges(0.3).blocks[0].matrix.to_scipy()
    assert kept.nnz == pytest.approx(0.7 * G.A.nnz, rel=0.05)
    assert (kept > G.A).nnz == 0


@pytest.mark.parametrize("parent", [NetworkClassifier, FairGNNClassifier])
def test_no_shortcut_skips_an_authors_hook(parent):
    class Silenced(parent):
        def make_network(self):
            network = super().make_network()
            network.encoder.register_forward_hook(lambda module, inputs, output: 0 * output)
            return network

    with pytest.warns(ConstantPredictionWarning):
        assert Silenced(max_epochs=2).fit(G, y).predict_proba(G)[:, 0].std() < 1e-9


def test_a_method_in_plain_torch_trains_the_same_model():
    class PlainTorch(NetworkClassifier):
        def make_epoch(self, trainer):
            network, batch = trainer.network, next(trainer.labelled_batches())
            optimiser = torch.optim.Adam(network.parameters(), 0.01, weight_decay=1e-3)

            def epoch(number):
                optimiser.zero_grad()
                loss = functional.cross_entropy(network.head(network.embed(batch)), batch.y)
                loss.backward()
                optimiser.step()
                return {"loss": loss}

            return epoch

    shared = {"max_epochs": 30, "gap_weight": 0, "random_state": 0}
    ours = FairGNNClassifier(lam=0, sparsity=0, updates_per_epoch=1, **shared)
    assert_close(
        *(each.fit(G, y).predict_proba(G) for each in (PlainTorch(**shared), ours)),
        atol=1e-4,
        rtol=0,
    )


@dataclass(frozen=True, eq=False)
class Numbers(Task):
    def start_head(self, head):
        head.bias.detach().fill_(self.train.labels.mean())

    def losses(self, output, y):
        return (output[:, 0] - y) ** 2

    def make_scorer(self, nodes, gap_weight):
        return lambda output: {"score": -np.mean((output[:, 0].numpy() - nodes.labels) ** 2)}


class Regressor(NetworkEstimator):
    __init__ = NetworkClassifier.__init__

    def fit(self, G, y):
        self._fit(G, y, None, None)

    def _read_task(self, graph, y, sample_weight, validation):
        nodes = Nodes(graph.nodes, y, np.ones(len(y)))
        return Numbers(graph.whole, nodes[50:], nodes[:50], False)

    def _make_head(self, width):
        return nn.Linear(width, 1)


def test_the_trainer_carries_a_task_without_classes():
    target, model = 10 + G.X[:, 0].astype(float), Regressor("sage", dropout=0, random_state=0)
    model.fit(G[:200], target[:200])
    predicted = model._infer(G[200:], lambda network, batch: network(batch))[:, 0]
    assert np.std(predicted - target[200:]) < 0.3 * np.std(target)


def test_splits_keep_the_classes_in_share_and_a_nodes_copies_together():
    rows = np.append(np.arange(201), np.arange(100))
    nodes = Nodes(rows, np.where(rows == 200, 2, rows % 4 == 0), np.ones(len(rows)))
    train, held = hold_out(nodes, 0.2, seed=2**40)
    assert np.bincount(held.labels[np.unique(held.rows, return_index=True)[1]]).tolist() == [30, 10]
    folds = stratified_folds(nodes, 3, seed=0)
    assert all(200 in train.rows for train, _ in folds)  # the one node of its class
    assert sorted(np.concatenate([test.rows for _, test in folds])) == sorted(rows[rows != 200])
    for first, second in [(train, held), *folds]:
        assert not set(first.rows) & set(second.rows)
