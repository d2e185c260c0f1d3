"""A GNN with a penalty on the gaps: the FairEST paper's, or by default our own."""

from itertools import islice
from typing import Any, ClassVar

import numpy as np

from .._graph.arrays import is_wide_and_sparse
from .._graph.data import GraphData
from .._utils.params import Rules
from ..base import NetworkClassifier, integer, one_of, real
from ..nn import (
    DecisionGaps,
    Epoch,
    Network,
    ProbabilityGaps,
    Schedule,
    Task,
    Trainer,
    penalised_loss,
)

# The default penalty needs time to close the gaps before an epoch can be the checkpoint. Few labels
# soon overfit, so that time is one update for every four labels, and from 30 to 100 updates.
_LABELS_AN_UPDATE, _SETTLING_UPDATES = 4, (30, 100)


class FairGNNClassifier(NetworkClassifier):
    """A graph neural network that is penalised for the gaps ΔSP and ΔEO between groups.

    The loss is cross-entropy + λ·penalty, after section 5.3 of the FairEST paper, *Revisiting the
    Role of Homophily in Fair Graph Representation Learning*. The default penalty is this package's
    own, and not the paper's; ``penalty="train"`` gives the paper's. The checkpoint is the epoch
    with the best ACC + AUC + F1 − ΔSP − ΔEO on the validation nodes. Features are scaled inside,
    and prediction does not need the groups. This is not the FairGNN of Dai and Wang, which is
    :class:`AdversarialGNNClassifier`.

    The default model, a GCN of one layer, is linear: its logits are a linear function of the scaled
    features, summed over a node's neighbourhood with a GCN's weights. It ignores ``dropout``. So
    do ``"gin"`` with one layer and ``"sgc"`` with any number, which are linear too. For a
    nonlinear model, take ``"sage"``, or ``n_layers=2``.

    Parameters
    ----------
    encoder : {"gcn", "gin", "sage", "gat", "sgc", "mlp"}, module or callable, default="gcn"
        A built-in encoder, or your own PyG model with ``forward(x, edge_index)``; it gets
        ``edge_weight`` too if it has that parameter. A callable builds it from
        ``(n_features, hidden_size)``. A ready module is copied, and its weights are the start.
        The built-in encoders are this package's own code, whose convolutions equal PyG's; see
        :func:`~skfairgraph.nn.make_encoder`.
    lam : float, default=1.0
        The weight λ of the penalty. Zero is the plain GNN, whose checkpoint ignores the gaps.
    penalty : {"graph", "train"}, default="graph"
        ``"graph"`` closes the gaps in the decisions on the observed graph: ΔSP over all nodes
        and ΔEO over the training nodes. They are then in-sample for this graph, and will be
        somewhat larger on the next. ``"train"`` is the paper's Eq. 17: gaps in mean probability
        on the training nodes, with the groups as edited. With ``sparsity=0`` too, the loss is the
        paper's Eq. 18.
    hidden_size : int, default=16
        The width of the layers, and of the embedding.
    n_layers : int, default=1
        The depth of a built-in encoder; for ``"sgc"``, the number of aggregations. Training samples
        the neighbours of a layer that has over 250,000 edges in a batch.
    dropout : float, default=0.5
        The rate of dropout after each layer of ``"sage"`` and ``"mlp"``, and between the layers of
        ``"gcn"``, ``"gin"`` and ``"gat"``. With one layer those three ignore it, and ``"sgc"`` and
        your own encoder always do.
    learning_rate, weight_decay : float, default=0.01 and 0.001
        The settings of the optimiser, Adam.
    sparsity : float, default=0.3
        A group-lasso penalty that drops unhelpful columns. It is divided by the square root of
        the number of training nodes, so it matters most where labels are few. Your own
        encoder does not get it.
    max_epochs : int, default=200
        The largest number of epochs. The model is validated after each.
    updates_per_epoch : int, default=5
        The number of gradient steps in an epoch.
    patience : int or None, default=50
        Stop after this many epochs without a better checkpoint. None runs every epoch.
    batch_size : int, "auto" or None, default="auto"
        The most training nodes in one update. ``"auto"`` is 2,048, and None is all.
    gap_weight : float, default=1.0
        The weight of ΔSP + ΔEO in the checkpoint's score.
    validation_fraction : float, default=0.2
        The share of each class that is held out where ``fit`` gets no ``validation``. Where
        that is under ten nodes, the training nodes validate.
    class_weight : dict, "balanced" or None, default=None
        Weights of the classes, in the loss and in the checkpoint.
    pos_label : label, default=None
        The class that the gaps are about: by default ``classes_[1]`` of two, and each of more.
    device : str, default="auto"
        Where to train. ``"auto"`` takes a GPU for large updates. Prediction is on the CPU.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, RandomState or None, default=None
        The seed of the weights, the splits and the samples. An integer makes a fit repeatable.

    Attributes
    ----------
    classes_ : ndarray
        The class labels.
    history_ : dict of ndarray
        For each epoch, the training ``loss`` and ``penalty``, and the validation ``score``,
        ``accuracy``, ``roc_auc``, ``f1``, ``delta_sp``, ``delta_eo`` and ``n_classes_predicted``.
    best_epoch_ : int
        The position of the checkpoint in ``history_``.
    n_iter_ : int
        The number of epochs that ran.
    weights_, scaling_ : dict of ndarray
        The network, and the scaling of its input.
    logit_shift_ : ndarray
        The correction from the class shares of the training nodes to those of ``validation``.

    Examples
    --------
    >>> from skfairgraph import FairGNNClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.metrics import fairness_scores
    >>> G, y = make_biased_graph(random_state=0)
    >>> model = FairGNNClassifier("sage", random_state=0).fit(G[:1000], y[:1000])
    >>> scores = fairness_scores(model, G[1000:], y[1000:])
    >>> scores["accuracy"] > 0.75, -scores["neg_delta_sp"] < 0.12
    (True, True)
    """

    parameter_rules: ClassVar[Rules] = {
        "lam": real(0),
        "penalty": one_of("graph", "train"),
        "sparsity": real(0),
        "updates_per_epoch": integer(1),
    }

    def __init__(
        self,
        encoder: Any = "gcn",
        *,
        lam: float = 1.0,
        penalty: str = "graph",
        hidden_size: int = 16,
        n_layers: int = 1,
        dropout: float = 0.5,
        learning_rate: float = 0.01,
        weight_decay: float = 1e-3,
        sparsity: float = 0.3,
        max_epochs: int = 200,
        updates_per_epoch: int = 5,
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
        super().__init__(
            encoder,
            hidden_size=hidden_size,
            n_layers=n_layers,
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
        self.lam = lam
        self.penalty = penalty
        self.sparsity = sparsity
        self.updates_per_epoch = updates_per_epoch

    def needs_groups(self) -> bool:
        return self.lam > 0

    def takes_label_columns(self, data: GraphData) -> bool:
        # These encoders read ready aggregates of dense X, and aggregate nothing afterwards.
        is_shallow = self.n_layers == 1 and self.encoder in ("gcn", "gin", "sage")
        return (is_shallow or self.encoder in ("mlp", "sgc")) and not is_wide_and_sparse(data.X)

    def _is_penalised(self, task: Task) -> bool:
        return self.lam > 0 and task.has_groups

    def _settling_epochs(self, task: Task) -> int:
        if not self._is_penalised(task) or self.penalty == "train":
            return 0
        updates = int(np.clip(len(task.train) / _LABELS_AN_UPDATE, *_SETTLING_UPDATES))
        return min(updates // self.updates_per_epoch, self.max_epochs // 2)

    def make_network(self) -> Network:
        network = super().make_network()
        network._allows_shortcuts = type(self) is FairGNNClassifier  # a subclass may add hooks
        return network

    def make_schedule(self, trainer: Trainer) -> Schedule:
        averages = self._is_penalised(trainer.task) and self.penalty == "graph"
        return Schedule(
            self.max_epochs, self.patience, self._settling_epochs(trainer.task), averages
        )

    def make_epoch(self, trainer: Trainer) -> Epoch:
        network, task = trainer.network, trainer.task
        optimiser, batches = trainer.optimiser(network), trainer.labelled_batches()
        if self.sparsity and isinstance(self.encoder, str):
            (weight,) = network.encoder.input_weights()
            strength = self.sparsity / len(task.train) ** 0.5
            optimiser.add_group_lasso(weight, next(batches).x, strength)
        penalty = None
        if self._is_penalised(task):
            penalty = (DecisionGaps if self.penalty == "graph" else ProbabilityGaps)(trainer)
        # The full penalty can hold an untrained model at a constant, so λ rises from zero, over
        # the first two thirds of the settling time.
        rising_epochs = 1 + self._settling_epochs(task) * 2 // 3

        def epoch(number: int) -> dict[str, Any]:
            lam = self.lam * min(1, (number + 1) / rising_epochs)
            for batch in islice(batches, self.updates_per_epoch):
                loss = penalised_loss(trainer, batch, penalty, lam)
                optimiser.step(loss)
            return loss.terms()

        return epoch
