"""What each shortcut behind the trainer gains: the same fit, with plain torch in its place."""

from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import deep
import graphs
import numpy as np
import torch
from fits import fit_seconds
from timing import seconds
from torch import nn
from torch.nn import functional

from skfairgraph import FairGNNClassifier, GraphairTransformer
from skfairgraph._methods import fair_gnn
from skfairgraph._methods.graphair import network, training, views
from skfairgraph._tasks.logits import Head
from skfairgraph.nn import (
    Adam,
    Network,
    _adam,
    _inputs,
    _joined,
    _layers,
    _loop,
    _penalties,
    _sparse,
    _trainer,
)

REPEATS = 5
NOT_COMPILED = [(_trainer, "compile_shallow", lambda network, n_rows: None)]


def torch_optim(self, gradients):
    if not hasattr(self, "plain"):
        rates = {"lr": self.learning_rate, "weight_decay": self.weight_decay}
        self.plain = torch.optim.Adam(self.parameters, **rates, fused=True)
    for parameter, gradient in zip(self.parameters, gradients, strict=True):
        parameter.grad = gradient
    self.plain.step()


def autograd_grad(output, start, parameters):
    gradients = torch.autograd.grad(output, parameters, start, allow_unused=True)
    return [each.contiguous() for each in gradients]


def autograd_loss(trainer, batch, penalty, lam):
    logits = trainer.network(batch)
    p, is_positive = logits.t().softmax(dim=0)[1], batch.y == 1
    gaps = sum(
        abs(p[among & (batch.s == 0)].mean() - p[among & (batch.s == 1)].mean())
        for among in (True, is_positive)
    )
    total = trainer.task.loss(logits, batch) + lam * gaps
    return _adam.FusedLoss(partial(_adam.backpropagate, total, torch.ones(())), dict)


def autograd_lasso(self, weight, inputs, strength):
    strengths, step = strength * inputs.std(dim=0), self.step

    def penalised_step(loss):
        def gradients(parameters):
            (lasso,) = torch.autograd.grad(strengths @ weight.norm(dim=0), weight)
            pairs = zip(parameters, loss.gradients(parameters), strict=True)
            return [gradient + lasso if each is weight else gradient for each, gradient in pairs]

        step(loss._replace(gradients=gradients))

    self.step = penalised_step


def new_mask(self, input):
    return functional.dropout(torch.ones_like(input), self.rate)


def by_node(logits):
    return np.ascontiguousarray(logits.t().contiguous().softmax(dim=1).numpy().T)


def torch_sparse(self, dense):
    pattern = self.pattern
    shape = pattern.n_rows, pattern.n_columns
    return torch.sparse_csr_tensor(pattern.indptr, pattern.columns, self.values, shape) @ dense


def autograd_bernoulli(p, noise=None):
    noise = torch.rand_like(p) if noise is None else noise
    relaxed = (p.logit(1e-6) - noise.logit(1e-6)).sigmoid()
    return relaxed.round().detach() + relaxed - relaxed.detach()


def dense_info_nce(first, second, negatives):
    unit = functional.normalize(torch.cat([first, second]))
    scores = (unit @ unit.T / 0.07).fill_diagonal_(-torch.inf)
    return functional.cross_entropy(scores, torch.arange(len(unit)).roll(len(first)))


def classifier(encoder, graph, **options):
    model = FairGNNClassifier(encoder, patience=None, random_state=0, **options)
    return f"{encoder} on {graph}", lambda: fit_seconds(model, graph, repeats=1)


def through_torch(encoder, graph, **options):
    """A fit without the compiled passes, as that of any other method is."""
    name, fit = classifier(encoder, graph, **options)
    return f"{name}, through torch", lambda: timed_with(NOT_COMPILED, fit)


def deep_classifier(graph, encoder, n_layers):
    name = f"{n_layers}-layer {encoder} on {graph}"
    return name, lambda: deep.our_seconds(graph, encoder, n_layers, repeats=1, epochs=15)


def graphair(graph="medium"):
    model = GraphairTransformer(solver="exact", warmup_epochs=1, max_epochs=3, random_state=0)
    return f"Graphair on {graph}", lambda: seconds(model.fit, lambda: [graphs.load(graph).graph], 1)


def cases():
    """Each shortcut, the fit that it is timed in, and what stands in for it."""
    gcn, on_credit = (
        classifier("gcn", "Bail", penalty="train"),
        through_torch("sage", "dense Credit"),
    )
    in_torch = through_torch("gcn", "Bail", penalty="train")
    yield "compiled passes", gcn, NOT_COMPILED
    yield "compiled passes", classifier("sage", "Bail"), NOT_COMPILED
    without_lasso = classifier("gcn", "Bail", penalty="train", sparsity=0)
    yield "Adam's kernel", without_lasso, [(Adam, "_apply", torch_optim)]
    yield "autograd's engine", in_torch, [(_trainer, "backpropagate", autograd_grad)]
    yield "compiled loss", in_torch, [(fair_gnn, "penalised_loss", autograd_loss)]
    yield "group lasso", gcn, [(Adam, "add_group_lasso", autograd_lasso)]
    yield (
        "the head before the last aggregation",
        deep_classifier("Bail", "gat", 1),
        [(Network, "forward", lambda self, batch: self.head(self.embed(batch)))],
    )
    in_turn = [(_joined, "activate", lambda h, parts: nn.Sequential(*parts)(h))]
    yield "ReLU and dropout in place", deep_classifier("Bail", "gcn", 2), in_turn
    yield (
        "mostly zero features",
        deep_classifier("Cora", "sage", 2),
        [(_inputs.Inputs, "_mostly_zero", lambda self, rows: None)],
    )
    bookkeeping = [
        (_loop, "_mode_setter", lambda network: network.train),
        (_layers.BatchNorm, "forward", nn.BatchNorm1d.forward),
    ]
    yield "modules' bookkeeping", through_torch("gin", "Bail"), bookkeeping
    yield "dropout", on_credit, [(_layers.Dropout, "mask_for", new_mask)]
    yield (
        "logits by class",
        on_credit,
        [(Head, "forward", nn.Linear.forward), (_penalties, "_probabilities", by_node)],
    )
    yield (
        "two batches in one pass",
        through_torch("sage", "Bail"),
        [(_trainer, "forward_both", lambda net, *both: torch.cat([net(each) for each in both]))],
    )
    yield (
        "sparse product",
        classifier("sage", "sparse", n_layers=2, max_epochs=20),
        [(_sparse.SparseMatrix, "__matmul__", torch_sparse)],
    )
    yield (
        "Bernoulli's gradient",
        graphair(),
        [(each, "relaxed_bernoulli", autograd_bernoulli) for each in (network, views)],
    )
    yield "InfoNCE in parts", graphair(), [(training, "info_nce", dense_info_nce)]


def timed_with(replacements, fit):
    with ExitStack() as stack:
        for each in replacements:
            stack.enter_context(patch.object(*each))
        return fit()


def shortcuts():
    """Seconds for a fit with every shortcut and without one, as medians of alternating runs."""
    for shortcut, (name, fit), replacements in cases():
        times = [(fit(), timed_with(replacements, fit)) for _ in range(1 + REPEATS)]
        ours, plain = np.median(times[1:], axis=0)
        yield {
            "shortcut": shortcut,
            "fit": name,
            "ours": ours,
            "plain": plain,
            "ratio": plain / ours,
        }
