"""A GNN with the FairEST paper's fairness loss."""

from typing import Any, ClassVar

import numpy as np
import torch

from .._nn.adam import Adam
from .._nn.encoders import ENCODERS
from .._nn.loop import Epoch
from .._nn.losses import cross_entropy, cross_entropy_gradient, group_lasso
from .._params import Rule, Rules, integer, one_of, real
from .classifier import NetworkClassifier, Training
from .penalties import graph_penalty, train_penalty
from .task import Task

_SETTLING_UPDATES = 30, 100  # the fewest and the most


class FairGNNClassifier(NetworkClassifier):
    """A graph neural network that is penalised for the gaps ΔSP and ΔEO between groups.

    The loss is cross-entropy + λ (SP + EO), from section 5.3 of *Revisiting the Role of
    Homophily in Fair Graph Representation Learning*. The checkpoint is the epoch with the best
    ACC + AUC + F1 − ΔSP − ΔEO on the validation nodes. Features are scaled inside, and
    prediction does not need the groups. This is not the FairGNN of Dai and Wang, which is
    :class:`AdversarialGNNClassifier`.

    Parameters
    ----------
    encoder : {"gcn", "gin", "sage", "gat", "sgc", "mlp"} or callable, default="gcn"
        A callable is given ``(n_features, hidden_size)``, and returns a torch module with
        ``forward(x, edge_index)``; it gets ``edge_weight`` too if it has that parameter.
    lam : float, default=1.0
        The weight λ of the penalty. Zero is the plain GNN, whose checkpoint ignores the gaps.
    penalty : {"graph", "train"}, default="graph"
        ``"graph"`` closes the gaps in the decisions on the observed graph: ΔSP over all nodes
        and ΔEO over the training nodes. They are then in-sample for this graph, and will be
        somewhat larger on the next. ``"train"`` is the paper's Eq. 17: gaps in mean probability
        on the training nodes, with the groups as edited.
    hidden_size : int, default=16
        The width of the layers, and of the embedding.
    n_layers : int, default=1
        The depth. Training samples the neighbours of a layer with over 250,000 edges a batch.
    dropout : float, default=0.5
        After each layer of ``"sage"`` and ``"mlp"``, and between the layers of the others.
    learning_rate, weight_decay : float, default=0.01 and 0.001
        For Adam.
    sparsity : float, default=0.3
        A group-lasso penalty that drops unhelpful columns. It is divided by the square root of
        the number of training nodes, so it matters most where labels are few. A callable
        encoder does not get it.
    max_epochs : int, default=200
        The most epochs. The model is validated after each.
    updates_per_epoch : int, default=5
        Gradient steps in an epoch.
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
        Fixes the fit.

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

    _rules: ClassVar[Rules] = {
        **NetworkClassifier._rules,
        "encoder": one_of(*ENCODERS) | Rule("a function that builds a PyG model", callable),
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
        self._store(locals())

    def _needs_groups(self) -> bool:
        return self.lam > 0

    def _is_penalised(self, task: Task) -> bool:
        return self.lam > 0 and task.has_groups

    def _settling_epochs(self, task: Task) -> int:
        """How long the graph penalty gets to close the gaps; less where few labels soon overfit."""
        if not self._is_penalised(task) or self.penalty == "train":
            return 0
        updates = int(np.clip(len(task.train) / 4, *_SETTLING_UPDATES))
        return min(updates // self.updates_per_epoch, self.max_epochs // 2)

    def _loop_options(self, task: Task) -> dict[str, Any]:
        # The graph penalty swings about its solution, and the average sits on it.
        averages = self._is_penalised(task) and self.penalty == "graph"
        return {"min_epochs": self._settling_epochs(task), "averages": averages}

    def _make_epoch(self, training: Training) -> Epoch:
        network, task = training.network, training.task
        optimiser = Adam(network.parameters(), self.learning_rate, self.weight_decay)
        next_batch, device = training.labelled_batches(), training.reader.device
        if self.sparsity and not callable(self.encoder):
            lasso = group_lasso(next_batch().batch.x, self.sparsity / len(task.train) ** 0.5)
            optimiser.penalise(network.encoder.input_layer.weight, lasso)
        self.gaps_in_sample_ = self._is_penalised(task) and self.penalty == "graph"
        penalty, n_rising = None, 1 + self._settling_epochs(task) * 2 // 3
        if self._is_penalised(task):
            penalty = (graph_penalty if self.penalty == "graph" else train_penalty)(training)

        # The gradient at the logits is compiled, which costs less than autograd.
        def epoch(number: int) -> dict[str, Any]:
            # Full pressure on an untrained model can hold it at a constant.
            lam = self.lam * min(1, (number + 1) / n_rising)
            for _ in range(self.updates_per_epoch):
                batch, targets, part = next_batch()
                n_labelled, start, gaps = targets.shape[1], 0, 0.0
                if penalty is not None and penalty.next_batch is not None:
                    logits, start = network.forward_both(batch, penalty.next_batch()), n_labelled
                else:
                    logits = network.forward(batch)
                probabilities = logits.detach().softmax(dim=0).numpy(force=True)
                slope = cross_entropy_gradient(probabilities, training.targets[part])
                if penalty is not None:
                    gaps, push = penalty.measure(
                        np.ascontiguousarray(probabilities[:, start:]), part
                    )
                    slope[:, start:] += lam * push
                optimiser.step(logits, torch.from_numpy(slope).to(device))
            return {
                "loss": cross_entropy(logits.detach()[:, :n_labelled], targets),
                "penalty": gaps,
            }

        return epoch
