"""FairVGNN: learned feature masks against a discriminator, and clamped weights."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from .._nn.adam import Adam, step_together
from .._nn.batches import Batch
from .._nn.layers import Head
from .._nn.loop import Epoch
from .._nn.losses import cross_entropy
from .._params import BOOLEAN, NONE, POSITIVE, Rules, integer, real
from .classifier import Network, NetworkClassifier, Training

_NODES_AN_UPDATE = 256  # each is seen through every mask


class MaskedNetwork(Network):
    """A network whose output is the mean over its stored masks of the input columns."""

    masks: Tensor

    def __init__(self, plain: Network, n_features: int, n_masks: int) -> None:
        super().__init__(plain.encoder, plain.head.out_features)
        self.mask_logits = nn.Parameter(nn.init.xavier_uniform_(torch.empty(n_features, 2)))
        self.register_buffer("masks", torch.ones(n_masks, n_features))

    def draw_masks(self) -> Tensor:
        """Soft masks. Rounded, they keep a column with the probability of its first logit."""
        logits = self.mask_logits.expand(len(self.masks), -1, -1)
        return nn.functional.gumbel_softmax(logits)[..., 0]

    def widen(self, masks: Tensor) -> Tensor:
        """A mask commutes with aggregation, so it applies to the aggregated columns too."""
        return masks.tile(2) if self.encoder.plan.keeps_own else masks

    def embed_each(self, batch: Batch, masks: Tensor) -> Tensor:
        """The embeddings under one mask after another, in one matrix."""
        masked = self.widen(masks).unsqueeze(1) * batch.x
        if batch.blocks:
            return torch.cat([self.encoder(batch._replace(x=each)) for each in masked])
        return self.encoder(Batch(masked.flatten(0, 1)))

    def embed(self, batch: Batch) -> Tensor:
        if self.encoder.is_linear:
            return self.encoder(Batch(batch.x * self.masks.mean(dim=0)))
        each_mask = (self.embed_each(batch, mask) for mask in self.masks.split(1))
        return sum(each_mask, start=batch.x.new_zeros(())) / len(self.masks)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.embed(batch))


class FairVGNNClassifier(NetworkClassifier):
    """A GNN that learns to mask the columns through which the group leaks.

    In each epoch of FairVGNN (Wang, Zhao, Dong, Chen, Li and Derr, 2022) a discriminator learns
    the group from the embedding, the classifier learns the label, and the masks and the encoder
    learn to leave the discriminator at chance. Then the weights that read each column are
    clamped in proportion to its mask. Prediction averages over masks stored with the checkpoint.

    Parameters
    ----------
    encoder : {"gcn", "gin", "sage"}, default="gcn"
        The backbone.
    epsilon : float, default=1.0
        The clamp on the weights of a column that is never masked.
    rho : float, default=0.1
        The weight of the pull toward keeping every column.
    n_masks : int, default=10
        The masks in each step, and in prediction.
    discriminator_steps, classifier_steps, generator_steps : int, default=5
        The updates of each part in an epoch.
    joint_update : bool, default=False
        Let the encoder help the discriminator in its steps, as the authors do on German and Bail.
    head_clamp : float, default=None
        Clamp the head's weights too, as the authors do on Credit.
    hidden_size, n_layers, dropout, learning_rate, weight_decay, max_epochs, patience, batch_size
        As for :class:`FairGNNClassifier`, whose attributes this model has too.
    gap_weight, validation_fraction, class_weight, pos_label, device, verbose, random_state
        As for :class:`FairGNNClassifier`.

    Examples
    --------
    >>> from skfairgraph import FairVGNNClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(600, include_s=True, random_state=0)
    >>> model = FairVGNNClassifier(max_epochs=20, random_state=0).fit(G[:300], y[:300])
    >>> model.score(G[300:], y[300:]) > 0.65
    True
    """

    _makes_features_dense = True
    _rules: ClassVar[Rules] = {
        **NetworkClassifier._rules,
        **dict.fromkeys(
            ["n_masks", "discriminator_steps", "classifier_steps", "generator_steps"], integer(1)
        ),
        "epsilon": POSITIVE,
        "rho": real(0),
        "joint_update": BOOLEAN,
        "head_clamp": POSITIVE | NONE,
    }

    def __init__(
        self,
        encoder: str = "gcn",
        *,
        epsilon: float = 1.0,
        rho: float = 0.1,
        n_masks: int = 10,
        discriminator_steps: int = 5,
        classifier_steps: int = 5,
        generator_steps: int = 5,
        joint_update: bool = False,
        head_clamp: float | None = None,
        hidden_size: int = 16,
        n_layers: int = 1,
        dropout: float = 0.5,
        learning_rate: float = 0.01,
        weight_decay: float = 0.0,
        max_epochs: int = 200,
        patience: int | None = 50,
        batch_size: int | str | None = "auto",
        gap_weight: float = 1.0,
        validation_fraction: float = 0.2,
        class_weight: Any = None,
        pos_label: Any = None,
        device: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def _make_network(self) -> MaskedNetwork:
        return MaskedNetwork(super()._make_network(), self.n_features_in_, self.n_masks)

    def _make_epoch(self, training: Training) -> Epoch:
        network, groups = training.network, training.task.edited.groups
        discriminator = Head(self.hidden_size, max(training.task.n_groups, 1))
        parts = network.encoder, network.head, discriminator.to(training.reader.device)
        rates = self.learning_rate, self.weight_decay
        encoding, classifying, guessing = (Adam(part.parameters(), *rates) for part in parts)
        masking = Adam([network.mask_logits], *rates)
        next_labelled, is_fair = training.labelled_batches(), training.task.has_groups
        if groups is not None and is_fair:
            next_nodes = training.group_batches(groups.memberships(), _NODES_AN_UPDATE)

        def mean_loss(head: Head, h: Tensor, targets: Tensor) -> Tensor:
            return cross_entropy(head(h), targets.tile(self.n_masks)) / self.n_masks

        def epoch(number: int) -> dict[str, Any]:
            masks, losses = network.draw_masks().detach(), {}
            if not is_fair:
                masks = torch.ones_like(masks)
            for _ in range(self.discriminator_steps * is_fair):
                batch, targets, _ = next_nodes()
                with torch.set_grad_enabled(self.joint_update):
                    h = network.embed_each(batch, masks)
                losses["discriminator"] = mean_loss(discriminator, h, targets)
                step_together(losses["discriminator"], guessing, *[encoding] * self.joint_update)
            for _ in range(self.classifier_steps):
                batch, targets, _ = next_labelled()
                losses["loss"] = mean_loss(network.head, network.embed_each(batch, masks), targets)
                step_together(losses["loss"], encoding, classifying)
            for _ in range(self.generator_steps * is_fair):
                fresh = network.draw_masks()
                guesses = discriminator(network.embed_each(next_nodes().batch, fresh)).softmax(
                    dim=0
                )
                certainty = (guesses - 1 / len(guesses)).square().mean()
                losses["generator"] = certainty + self.rho * (fresh - 1).square().mean()
                step_together(losses["generator"], masking, encoding)
            with torch.no_grad():
                self._clamp(network, masks)
                if is_fair:
                    network.masks.copy_(network.draw_masks().round())
            return losses

        return epoch

    def _clamp(self, network: MaskedNetwork, masks: Tensor) -> None:
        limits = self.epsilon * network.widen(masks.mean(dim=0))
        network.encoder.input_layer.weight.clamp_(-limits, limits)
        if self.head_clamp is not None:
            for weights in network.head.parameters():
                weights.clamp_(-self.head_clamp, self.head_clamp)
