"""FairSAD: an embedding in independent channels, and a mask that weakens what shows the group."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..base import NetworkClassifier, Rule, integer, real
from ..nn import Batch, Dropout, Epoch, Plan, Schedule, Trainer

# The distance correlation compares all pairs of this many nodes: as many as the paper has labels
# on German and Bail.
_PAIRED_NODES = 100
_IDENTIFIED_NODES = 256  # telling channels apart is easy, so a small sample an update is enough
# The covariance first flattens the embedding, and a constant model's gaps of zero would win.
_SETTLING_UPDATES = 100


class ChannelEncoder(nn.Module):
    """One layer that shares each edge out among the channels, and then masks their columns."""

    plan = Plan("sum", hops=0, n_blocks=1)

    def __init__(self, n_features: int, width: int, n_channels: int, dropout: float) -> None:
        super().__init__()
        self.width, self.n_channels, size = width, n_channels, width // n_channels
        self.assign = nn.Linear(2 * n_features, n_channels)
        self.reassign = nn.Linear(n_channels, n_channels)
        self.project = nn.Linear(n_features, width)
        self.mix = nn.ModuleList(nn.Linear(size, size, bias=False) for _ in range(n_channels))
        self.bias = nn.Parameter(torch.zeros(n_channels, size))
        self.dropout = Dropout(dropout)
        self.mask_logits = nn.Parameter(torch.rand(width, 2))

    def edge_shares(self, batch: Batch) -> Tensor:
        """Each channel's share of each edge, of shape (channels, edges)."""
        # The score is linear in the two ends, so each end's part is worked out once for its node.
        halves = (self.reassign.weight @ self.assign.weight).chunk(2, dim=1)
        as_source, as_target = ((batch.x @ half.T).T.contiguous() for half in halves)
        as_target = as_target + self.reassign(self.assign.bias).unsqueeze(1)
        source, target = (end.expand(self.n_channels, -1) for end in batch.blocks[0].edges())
        return (as_source.gather(1, source) + as_target.gather(1, target)).softmax(dim=0)

    def forward(self, batch: Batch) -> Tensor:
        parts = (batch.x @ self.project.weight.T + self.project.bias).chunk(self.n_channels, dim=1)
        channels = [
            mix(batch.blocks[0].weighted(shares).matrix @ part)
            for mix, shares, part in zip(self.mix, self.edge_shares(batch), parts, strict=True)
        ]
        h = functional.normalize(torch.stack(channels, dim=1) + self.bias, dim=2).flatten(1)
        # The mask is drawn at random in training, and has no noise in prediction.
        softmax: Any = functional.gumbel_softmax if self.training else functional.softmax
        return self.dropout(h) * softmax(self.mask_logits, dim=1)[:, 0]


class FairSADClassifier(NetworkClassifier):
    """A GNN whose embedding has independent channels, and a learned mask on their columns.

    FairSAD (Zhu et al., 2024) has its own one-layer encoder, which shares each edge
    out among the channels. The loss is classification + α·(how hard the channels are to tell apart
    + their distance correlation) + β·the covariance of each masked column with the group. With
    several groups, a column's covariance is its largest one.

    Parameters
    ----------
    alpha, beta : float, default=0.01 and 0.5
        The weights of the channels' independence, and of the covariance. With both at zero, the
        encoder trains on the labels alone.
    n_channels : int, default=4
        The channels. It must divide ``hidden_size``.
    updates_per_epoch : int, default=5
        The updates between two checkpoints.
    hidden_size, dropout, learning_rate, weight_decay, max_epochs, patience, batch_size
        As for :class:`FairGNNClassifier`, whose attributes this model has too.
    gap_weight, validation_fraction, class_weight, pos_label, device, verbose, random_state
        As for :class:`FairGNNClassifier`.

    Examples
    --------
    >>> from skfairgraph import FairSADClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(600, random_state=0)
    >>> model = FairSADClassifier(max_epochs=30, random_state=0).fit(G[:300], y[:300])
    >>> model.score(G[300:], y[300:]) > 0.65
    True
    """

    parameter_rules: ClassVar[dict[str, Rule]] = {
        **dict.fromkeys(["alpha", "beta"], real(0)),
        **dict.fromkeys(["n_channels", "updates_per_epoch"], integer(1)),
    }

    def __init__(
        self,
        *,
        alpha: float = 0.01,
        beta: float = 0.5,
        n_channels: int = 4,
        updates_per_epoch: int = 5,
        hidden_size: int = 16,
        dropout: float = 0.5,
        learning_rate: float = 0.01,
        weight_decay: float = 1e-5,
        max_epochs: int = 100,
        patience: int | None = 30,
        batch_size: int | str | None = "auto",
        gap_weight: float = 1.0,
        validation_fraction: float = 0.2,
        class_weight: Any = None,
        pos_label: Any = None,
        device: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            hidden_size=hidden_size,
            dropout=dropout,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            max_epochs=max_epochs,
            patience=patience,
            batch_size=batch_size,
            gap_weight=gap_weight,
            validation_fraction=validation_fraction,
            class_weight=class_weight,
            pos_label=pos_label,
            device=device,
            verbose=verbose,
            random_state=random_state,
        )
        self.alpha = alpha
        self.beta = beta
        self.n_channels = n_channels
        self.updates_per_epoch = updates_per_epoch

    def needs_groups(self) -> bool:
        return self.beta > 0

    def make_encoder(self) -> ChannelEncoder:
        if self.hidden_size % self.n_channels:
            raise ValueError(
                f"hidden_size must be a multiple of n_channels, so that the channels are equally "
                f"wide. Got {self.hidden_size} and {self.n_channels}."
            )
        return ChannelEncoder(self.n_features_in_, self.hidden_size, self.n_channels, self.dropout)

    def make_schedule(self, trainer: Trainer) -> Schedule:
        settling = min(_SETTLING_UPDATES // self.updates_per_epoch, self.max_epochs // 2)
        return Schedule(self.max_epochs, self.patience, settling if self.needs_groups() else 0)

    def make_epoch(self, trainer: Trainer) -> Epoch:
        network, task, n_channels = trainer.network, trainer.task, self.n_channels
        identifier = nn.Linear(self.hidden_size // n_channels, n_channels).to(trainer.device)
        optimiser = trainer.optimiser(network, identifier)
        labelled, everyone = trainer.labelled_batches(), trainer.node_batches(_IDENTIFIED_NODES)

        def update() -> dict[str, Tensor]:
            batch = next(labelled)
            h = network.embed(batch)
            total = task.loss(network.head(h), batch)
            terms = {"loss": total}
            if self.alpha:
                sample = h[torch.randperm(len(h))[:_PAIRED_NODES]].unflatten(1, (n_channels, -1))
                others = network.embed(next(everyone)).unflatten(1, (n_channels, -1))
                terms["identification"] = identification_loss(identifier(others))
                terms["correlation"] = distance_correlation(sample)
                total = total + self.alpha * (terms["identification"] + terms["correlation"])
            if self.beta and task.has_groups:
                terms["covariance"] = group_covariance(h, batch.memberships)
                total = total + self.beta * terms["covariance"]
            optimiser.step(total)
            return terms

        def epoch(number: int) -> dict[str, Tensor]:
            for _ in range(self.updates_per_epoch):
                terms = update()
            return terms

        return epoch


def identification_loss(logits: Tensor) -> Tensor:
    """The channels' summed cross-entropies, from logits of the shape (nodes, channel, guess)."""
    return -logits.permute(2, 1, 0).log_softmax(dim=0).diagonal().mean(dim=0).sum()


def distance_correlation(channels: Tensor) -> Tensor:
    """The distance correlation of each column, summed over the columns and the pairs of channels.

    ``channels`` has the shape (nodes, channels, columns).
    """
    values = channels.permute(2, 1, 0).contiguous()
    distances = (values.unsqueeze(2) - values.unsqueeze(3)).abs()
    means = distances.mean(dim=3, keepdim=True)
    centred = distances - (means - means.mean(dim=2, keepdim=True)) - means.transpose(2, 3)
    centred = centred.flatten(2)
    covariances = centred @ centred.transpose(1, 2) / centred.shape[2]
    variances = covariances.diagonal(dim1=1, dim2=2)
    scales = (variances.unsqueeze(1) * variances.unsqueeze(2) + 1e-9).sqrt()
    return (covariances / scales).triu(diagonal=1).sum()


def group_covariance(h: Tensor, memberships: Tensor) -> Tensor:
    """The sum of each column's largest absolute covariance with a group, over the known nodes."""
    is_known = memberships.sum(dim=1, keepdim=True)
    n_known = is_known.sum().clamp(min=1)
    centred = memberships - is_known * memberships.sum(dim=0) / n_known
    return (centred.T @ h / n_known).abs().amax(dim=0).sum()
