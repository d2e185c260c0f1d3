"""Graphair's losses and order of updates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from .._graph.categories import Categories
from .._graph.data import GraphData, Links
from .._graph.operators import operator_rows
from .._nn.adam import Adam
from .._nn.batches import Batch, Reader
from .._nn.contrastive import info_nce
from .._nn.loop import Epoch
from .._nn.losses import cross_entropy, label_targets
from .._nn.random_walks import walk_nodes
from .graphair_network import GraphairNetwork, on_graph
from .graphair_views import AllPairs, Pairs, SampledPairs, make_block

WALK_LENGTH = 3
_N_NEGATIVES = 128
_FIRST_ADVERSARY_STEPS = 10


@dataclass(frozen=True)
class Settings:
    """All that fixes a fit, and so its key in a cache."""

    alpha: float
    beta: float
    gamma: float
    lam: float
    encoder: str
    objective: str
    feature_masking: bool
    edge_perturbation: bool
    hidden_size: int
    learning_rate: float
    weight_decay: float
    max_epochs: int
    warmup_epochs: int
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
        self.batch = on_graph(reader.tensor(x), make_block(with_loops, reader.plan.operator))
        self.groups = self.truth = self.prior = None
        if groups is not None and groups.known.any():
            weights = groups.known / groups.known.sum()
            self.groups = reader.tensor(groups.codes)
            self.truth = reader.tensor(label_targets(groups.codes, weights, len(groups.names)))
            self.prior = reader.tensor(-np.outer(groups.sizes / groups.sizes.sum(), weights))
        self._all_pairs: Pairs | None = None

    def pairs(self, settings: Settings, rng: np.random.Generator) -> Pairs:
        device, published = self.reader.device, settings.published
        if not settings.exact:
            return SampledPairs(self.links, published, device, rng)
        if self._all_pairs is None:
            as_sparse = settings.encoder == "gat"
            self._all_pairs = AllPairs(self.links, published, device, as_sparse=as_sparse)
        return self._all_pairs


def make_epoch(
    network: GraphairNetwork, data: GraphData, reader: Reader, settings: Settings
) -> Epoch:
    rng, x = np.random.default_rng(settings.seed), reader.features(data)
    augmenter, adversary = network.augmenter, network.adversary
    rates = settings.learning_rate, settings.weight_decay
    warming = Adam(augmenter.parameters(), *rates)
    learning = Adam([*augmenter.parameters(), *network.encoder.parameters()], *rates)
    guessing = Adam(adversary.parameters(), *rates)
    whole = Sample(x, data.links, data.groups, reader) if settings.n_roots is None else None

    def next_sample() -> Sample:
        if settings.n_roots is None:
            assert whole is not None
            return whole
        rows = walk_nodes(data.links.incoming, settings.n_roots, WALK_LENGTH, rng)
        groups = None if data.groups is None else data.groups[rows]
        return Sample(x[rows], data.links.induced(rows), groups, reader)

    def adversarial_loss(sample: Sample, view: Batch, n_steps: int) -> Tensor | float:
        if not settings.alpha or sample.truth is None or sample.prior is None:
            return 0.0
        fixed = on_graph(
            view.x.detach(), view.blocks[0]._replace(matrix=view.blocks[0].matrix.detach())
        )
        for _ in range(n_steps):
            guessing.step(cross_entropy(adversary(fixed), sample.truth))
        if settings.published:
            return -cross_entropy(adversary(view), sample.truth)
        # Making the adversary wrong has no floor, and leaks s in reverse. Make it unsure instead.
        return cross_entropy(adversary(view), sample.prior)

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
                block = make_block(pairs.perturb(scores), reader.plan.operator)
        total = settings.gamma * (losses["edge"] + settings.lam * losses["feature"])
        if is_warm:
            view = on_graph(features, block)
            n_steps = _FIRST_ADVERSARY_STEPS if number == settings.warmup_epochs else 1
            losses["adversarial"] = adversarial_loss(sample, view, n_steps)
            negatives = None
            if not settings.exact and sample.n_nodes > _N_NEGATIVES:
                negatives = reader.tensor(rng.choice(sample.n_nodes, _N_NEGATIVES, replace=False))
            embedding = network.embed_and_refit(sample.batch, sample.groups)
            losses["contrastive"] = info_nce(embedding, network.encoder(view), negatives)
            total += settings.alpha * losses["adversarial"] + settings.beta * losses["contrastive"]
        if isinstance(total, Tensor):
            (learning if is_warm else warming).step(total)
        return {**losses, "total": total}

    return epoch
