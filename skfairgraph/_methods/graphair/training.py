"""Graphair's losses and order of updates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from ..._graph.categories import Categories
from ..._graph.data import Links
from ..._graph.operators import operator_rows
from ..._tasks.logits import one_hot
from ...nn import Adam, Adversary, Batch, Epoch, Reader, info_nce
from .network import GraphairNetwork, on_graph
from .random_walks import walk_nodes
from .views import AllPairs, Pairs, SampledPairs, make_block

WALK_LENGTH = 3  # as published
_N_NEGATIVES = 128  # a sample that stands in for all nodes in the contrastive loss
_FIRST_ADVERSARY_STEPS = 10  # so that the augmenter's first opponent has learned something


@dataclass(frozen=True)
class Settings:
    """All that fixes a fit, and so its key in a cache."""

    alpha: float
    beta: float
    gamma: float
    lam: float
    encoder: Any
    objective: str
    feature_masking: bool
    edge_perturbation: bool
    hidden_size: int
    learning_rate: float
    weight_decay: float
    max_epochs: int
    warmup_epochs: int
    code_size: int | None
    exact: bool
    n_roots: int | None
    seed: int

    @property
    def published(self) -> bool:
        return self.objective == "published"


class Sample:
    """The nodes of one update, as a graph of their own."""

    def __init__(self, x: Any, links: Links, groups: Categories | None, reader: Reader) -> None:
        self.links, self.reader = links, reader
        self.n_nodes = links.A.shape[0]
        with_loops = reader.tensor(operator_rows(links, "sum", np.arange(self.n_nodes)))
        self.batch = on_graph(reader.tensor(x), make_block(with_loops, reader.plan))
        self.memberships = self.prior = None
        if groups is not None and groups.known.any():
            weights = (groups.known / groups.known.mean())[:, None]  # a mean over known groups
            self.memberships = reader.tensor(weights * one_hot(groups.codes, len(groups.names)))
            self.prior = reader.tensor(weights * groups.sizes / groups.sizes.sum())
        self._all_pairs: Pairs | None = None

    def pairs(self, settings: Settings, rng: np.random.Generator) -> Pairs:
        """The pairs to score: all of them for the exact solver, and otherwise a new sample."""
        device, published = self.reader.device, settings.published
        if not settings.exact:
            return SampledPairs(self.links, published, device, rng)
        if self._all_pairs is None:
            as_sparse = settings.encoder != "gcn"  # only a GCN can read a dense adjacency
            self._all_pairs = AllPairs(self.links, published, device, as_sparse=as_sparse)
        return self._all_pairs


def make_epoch(network: GraphairNetwork, reader: Reader, settings: Settings) -> Epoch:
    """The epoch of the three GNNs. In the warm-up, the augmenter alone learns to reconstruct."""
    rng, data, x = np.random.default_rng(settings.seed), reader.data, reader.features
    augmenter = network.augmenter
    rates = settings.learning_rate, settings.weight_decay
    for_warmup = Adam(augmenter.parameters(), *rates)
    for_all = Adam([*augmenter.parameters(), *network.encoder.parameters()], *rates)
    adversary = Adversary(network.adversary, Adam(network.adversary.parameters(), *rates))
    whole = Sample(x, data.links, data.groups, reader) if settings.n_roots is None else None

    def next_sample() -> Sample:
        if settings.n_roots is None:
            assert whole is not None
            return whole
        rows = walk_nodes(data.links.incoming, settings.n_roots, WALK_LENGTH, rng)
        groups = None if data.groups is None else data.groups[rows]
        return Sample(x[rows], data.links.induced(rows), groups, reader)

    def adversarial_loss(sample: Sample, view: Batch, n_steps: int) -> Tensor | float:
        if not settings.alpha or sample.memberships is None or sample.prior is None:
            return 0.0
        block = view.blocks[0]
        fixed = on_graph(view.x.detach(), block._replace(matrix=block.matrix.detach()))
        for _ in range(n_steps):
            adversary.learn(fixed, sample.memberships)
        if settings.published:
            return -adversary.loss(view, sample.memberships)
        # An adversary that is always wrong reveals s too, and that loss has no floor. So the aim
        # is one that can only guess the groups' shares.
        return adversary.loss(view, sample.prior)

    def epoch(number: int) -> dict[str, Any]:
        sample, is_warm = next_sample(), number >= settings.warmup_epochs
        features, block = sample.batch.x, sample.batch.blocks[0]
        z = augmenter.encoder(sample.batch)
        losses: dict[str, Any] = dict.fromkeys(
            ["adversarial", "contrastive", "edge", "feature"], 0.0
        )
        if settings.feature_masking:
            features, losses["feature"] = augmenter.mask(z, features)
        if settings.edge_perturbation:
            pairs = sample.pairs(settings, rng)
            scores = pairs.score(augmenter.for_edges(z))
            losses["edge"] = pairs.loss(scores)
            if is_warm:
                block = make_block(pairs.perturb(scores), reader.plan)
        total = settings.gamma * (losses["edge"] + settings.lam * losses["feature"])
        if is_warm:
            view = on_graph(features, block)
            n_steps = _FIRST_ADVERSARY_STEPS if number == settings.warmup_epochs else 1
            losses["adversarial"] = adversarial_loss(sample, view, n_steps)
            negatives = None
            if not settings.exact and sample.n_nodes > _N_NEGATIVES:
                negatives = reader.tensor(rng.choice(sample.n_nodes, _N_NEGATIVES, replace=False))
            embedding = network.embed(sample.batch)
            losses["contrastive"] = info_nce(embedding, network.embed(view), negatives)
            total += settings.alpha * losses["adversarial"] + settings.beta * losses["contrastive"]
        if isinstance(total, Tensor):
            (for_all if is_warm else for_warmup).step(total)
        return {**losses, "total": total}

    return epoch
