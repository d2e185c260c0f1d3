"""The small network that scores a pair's row, and its training."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from .._graph.arrays import column_moments
from ..nn._adam import Adam
from ..nn._runtime import seeded
from .pair_features import N_SUMMARIES, PairFeatures

Weights = dict[str, Any]  # plain arrays, which a model file can hold; tensors while they train

# A small network will do, as the rows are summaries already. On citation, friendship and synthetic
# graphs of a thousand nodes or more, thrice the penalties moved the AUC by a few tenths of a point.
_HIDDEN, _N_METRICS, _BATCH, _LEARNING_RATE = 32, 4, 256, 0.01
_DECAY = 5.0  # the weight decay is this over the number of examples
# The group lasso is this over the root of that number. It drops the columns of the embeddings that
# say nothing of links.
_LASSO = 0.3
_LEAST_SPREAD = 0.3  # of a summary, so that one that hardly varied cannot swamp the others later
_OFFSET_UNIT = 10.0  # the candidates' offset has further to go than any weight


class Examples(NamedTuple):
    """Pairs' rows, whether each is a link, and how much each counts."""

    table: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


def predict_logits(networks: list[Weights], features: PairFeatures, ends: np.ndarray) -> np.ndarray:
    """Each network's logits for these pairs, of shape (n_networks, n_pairs)."""
    logits = np.empty((len(networks), len(ends)))
    for rows, table in features.parts_of_table(ends):
        # In float64, so that a pair's score does not depend on the others that come with it.
        table = table.astype(float)
        logits[:, rows] = [_forward(weights, table) for weights in networks]
    return logits


def _first_layer(weights: Weights, rows: Any) -> Any:
    """The many columns after the summaries are first projected onto a few learned metrics."""
    summaries, metrics = rows[:, :N_SUMMARIES], rows[:, N_SUMMARIES:] @ weights["metrics"]
    return summaries @ weights["of_summaries"] + metrics @ weights["of_metrics"]


def _forward(weights: Weights, rows: Any) -> Any:
    """The logits, for arrays and tensors alike."""
    first = _first_layer(weights, rows) + weights["bias"]
    # The last unit skips the hidden layers, so that scores keep rising beyond the examples.
    second = first[:, :-1].clip(min=0) @ weights["second"] + weights["second_bias"]
    return second.clip(min=0) @ weights["last"] + first[:, -1]


def train_network(given: Examples, candidates: Examples, n_updates: int, seed: int) -> Weights:
    """Train on the given pairs and on some nodes' candidates, with equal weight.

    Random non-edges are easy to tell from edges, and say little of which among a node's likeliest
    partners comes first. The candidates do. Their odds are lower by an offset that is learned.
    """
    mean, deviation = column_moments(given.table)
    least = np.full(len(mean), _LEAST_SPREAD)
    least[N_SUMMARIES:] = deviation[N_SUMMARIES:].mean() or np.inf
    factor = 1 / np.maximum(deviation, least)
    with seeded(seed, work=0):
        weights = _initial_weights(len(mean) - N_SUMMARIES)
        offset = torch.zeros((), requires_grad=True)
        optimiser = Adam([*weights.values(), offset], _LEARNING_RATE, _DECAY / len(given.labels))
        lasso = _LASSO / len(given.labels) ** 0.5
        parts = [
            _Batches(each, mean, factor, n_updates)
            for each in (given, candidates)
            if len(each.labels)
        ]
        for update in range(n_updates):
            optimiser.learning_rate = _LEARNING_RATE * min(1, 2 * (1 - update / n_updates))
            rows, labels = zip(*(each[update] for each in parts), strict=True)
            logits = _forward(weights, torch.cat(rows))
            logits = logits + _OFFSET_UNIT * offset * (torch.arange(len(logits)) >= _BATCH)
            loss = len(parts) * cross_entropy(logits, torch.cat(labels))
            optimiser.step(loss + lasso * weights["metrics"].norm(dim=1).sum())
    arrays = {name: each.detach().numpy().astype(float) for name, each in weights.items()}
    return _for_unscaled_rows(arrays, mean, factor)


def _for_unscaled_rows(weights: Weights, mean: np.ndarray, factor: np.ndarray) -> Weights:
    """The same network with the scaling in its first layer, which saves a pass over the rows."""
    weights["of_summaries"] *= factor[:N_SUMMARIES, None]
    weights["metrics"] *= factor[N_SUMMARIES:, None]
    weights["bias"] -= _first_layer(weights, mean[None])[0]
    return weights


def _initial_weights(n_other_columns: int) -> Weights:
    def uniform(*shape: int) -> torch.Tensor:
        return (2 * torch.rand(shape) - 1) / _HIDDEN**0.5

    weights = {
        "metrics": 1e-2 * uniform(n_other_columns, _N_METRICS),
        "of_summaries": uniform(N_SUMMARIES, _HIDDEN + 1),
        "of_metrics": uniform(_N_METRICS, _HIDDEN + 1),
        "bias": uniform(_HIDDEN + 1),
        "second": uniform(_HIDDEN, _HIDDEN),
        "second_bias": uniform(_HIDDEN),
        "last": uniform(_HIDDEN),
    }
    weights["of_summaries"][:, -1] = 0
    return {name: each.requires_grad_() for name, each in weights.items()}


class _Batches:
    """For each update, scaled rows and their labels, drawn in proportion to their weights."""

    def __init__(
        self, examples: Examples, mean: np.ndarray, factor: np.ndarray, n_updates: int
    ) -> None:
        centred = torch.from_numpy(examples.table) - torch.tensor(mean).float()
        self.rows = centred.mul_(torch.tensor(factor).float())
        self.labels = torch.tensor(examples.labels).float()
        draws = torch.multinomial(torch.tensor(examples.weights), n_updates * _BATCH, True)
        self.draws = draws.view(n_updates, _BATCH)

    def __getitem__(self, update: int) -> tuple[torch.Tensor, torch.Tensor]:
        return self.rows[self.draws[update]], self.labels[self.draws[update]]
