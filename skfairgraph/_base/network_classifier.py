"""The base of the classifiers that train a network."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from .._graph import Graph
from .._tasks.classes import Classification
from .._tasks.logits import Head, softmax
from .._tasks.reading import read_classification
from .._utils.params import Rules, instance, one_of, real
from .classifier import GraphClassifier
from .network import NetworkEstimator


class NetworkClassifier(GraphClassifier, NetworkEstimator):
    """Checks, scaling, the loop, the checkpoint and prediction, for a method that trains a GNN.

    A subclass writes :meth:`make_epoch`. Its ``__init__`` stores its own parameters, and passes on
    those of the following that it offers; the others keep their defaults.

    Parameters
    ----------
    encoder, hidden_size, n_layers, dropout, learning_rate, weight_decay, max_epochs, patience
        As for :class:`~skfairgraph.FairGNNClassifier`, whose attributes this model has too.
    batch_size, gap_weight, validation_fraction, class_weight, pos_label, device, verbose
        As for :class:`~skfairgraph.FairGNNClassifier`.
    random_state : int, RandomState or None, default=None
        Fixes the fit.

    Examples
    --------
    >>> from skfairgraph.base import NetworkClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.nn import ProbabilityGaps
    >>> class PenalisedClassifier(NetworkClassifier):
    ...     def make_epoch(self, trainer):
    ...         network, penalty = trainer.network, ProbabilityGaps(trainer)
    ...         optimiser, batches = trainer.optimiser(network), trainer.labelled_batches()
    ...         def epoch(number):
    ...             batch = next(batches)
    ...             logits = network(batch)
    ...             loss = trainer.task.loss(logits, batch) + penalty(logits, batch)
    ...             optimiser.step(loss)
    ...             return {"loss": loss}
    ...         return epoch
    >>> G, y = make_biased_graph(600, random_state=0)
    >>> PenalisedClassifier(random_state=0).fit(G[:300], y[:300]).score(G[300:], y[300:]) > 0.65
    True
    """

    parameter_rules: ClassVar[Rules] = {
        "gap_weight": real(0),
        "class_weight": instance(dict, "a dict") | one_of("balanced", None),
    }

    def __init__(
        self,
        encoder: Any = "gcn",
        *,
        hidden_size: int = 16,
        n_layers: int = 1,
        dropout: float = 0.5,
        learning_rate: float = 0.01,
        weight_decay: float = 1e-3,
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
        self.encoder = encoder
        self.hidden_size = hidden_size
        self.n_layers = n_layers
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.gap_weight = gap_weight
        self.validation_fraction = validation_fraction
        self.class_weight = class_weight
        self.pos_label = pos_label
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, G: Any, y: Any, *, sample_weight: Any = None, validation: Any = None) -> Self:
        """Train on the labels of the selected nodes.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            The training nodes, inside their graph.
        y : array-like of shape (n_nodes,)
            Their classes. NaN, None or a masked entry means unlabelled.
        sample_weight : array-like of shape (n_nodes,), default=None
            Weights in the classification loss. A node of weight zero counts as unlabelled.
        validation : (Graph, array-like), default=None
            Other nodes of the same graph, and their labels. They choose the checkpoint and the
            class priors. By default ``validation_fraction`` of the training nodes is held out.

        Returns
        -------
        self
        """
        self._fit(G, y, sample_weight, validation)
        counts = self.history_.get("n_classes_predicted")  # a method may validate in its own way
        if counts is not None and counts[self.best_epoch_] == 1:
            self._warn_of_constant("class_weight='balanced' or a weaker fairness term")
        return self

    def _read_task(
        self, graph: Graph, y: Any, sample_weight: Any, validation: Any
    ) -> Classification:
        task = read_classification(
            graph,
            y,
            sample_weight,
            validation,
            self.validation_fraction,
            self.pos_label,
            self.seed_,
        ).weighted_by_class(self.class_weight)
        self.classes_, self.logit_shift_ = task.classes, task.logit_shift
        return task

    def _make_head(self, width: int) -> Head:
        return Head(width, len(self.classes_))

    def predict_proba(self, G: Any) -> np.ndarray:
        """The probability of each class, in the order of ``classes_``.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            Any view of any graph with the features seen in ``fit``. Groups are not needed,
            and only ``FairSINClassifier(variant="G")`` reads them.

        Returns
        -------
        ndarray of shape (n_nodes, n_classes)
        """

        def probabilities(network: Any, batch: Any) -> Tensor:
            return softmax(network(batch) + torch.tensor(self.logit_shift_))

        return self._infer(G, probabilities)
