"""A GNN for numbers, with a penalty on the gap between the groups' mean predictions."""

import warnings
from copy import deepcopy
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .._base.network import NetworkEstimator
from .._graph import Graph, as_graph, is_plain
from .._graph.labels import read_node_numbers, read_weights
from .._tasks.logits import Head
from .._tasks.numbers import Regression
from .._tasks.reading import read_regression
from .._utils.params import BOOLEAN, Rules, integer, real
from ..exceptions import ConstantPredictionWarning
from ..nn import Epoch, Network, Schedule, Task, Trainer
from ..nn._penalties import MeanGaps
from .linear_part import LinearPart, Residuals, linear_output

# A penalty of weight w on the squared gap leaves 1 / (1 + w) of it, and w is this many times λ.
_WEIGHT_OF_LAM = 20
# The network counts only where its best multiple is over √3 standard errors from zero, since the
# best of its epochs is partly luck.
_NOISE_VARIANCES = 3
_NEARLY_CERTAIN = 0.8  # the R² of guesses that are right about 19 times in 20
_NEARLY_CONSTANT = 0.05  # the deviation of the predictions, over that of the labels


class FairGNNRegressor(RegressorMixin, NetworkEstimator):
    """A graph neural network for numbers, which narrows the gap between the groups' means.

    A linear part, ridge on each node's columns and its neighbours' averages, predicts first. The
    network learns what that leaves, and counts as far as held-out nodes show it to help. Both are
    penalised for the gap in mean predictions, over all nodes of known group, labelled or not.
    Features and labels are scaled inside, and prediction does not need the groups.

    Parameters
    ----------
    encoder : {"sage", "gcn", "gin", "gat", "sgc", "mlp"}, module or callable, default="sage"
        As for :class:`FairGNNClassifier`. With ``"mlp"`` no part of the model reads the links.
    lam : float, default=1.0
        The weight λ of the penalty, whatever the unit of y. It leaves about 1 / (1 + 20 λ) of the
        gap: a half at 0.05, a third at 0.1 and a twentieth at 1. Zero is the plain model.
    hops : int, default=2
        How far the averages of the linear part may reach.
    keep_wild_labels : bool, default=False
        A wild label, such as a salary with three zeros too many or −999 for a missing one, counts
        as unlabelled and gets a warning, unless this is true. A heavy tail is not wild, and nor
        are extreme labels that a column explains.
    hidden_size, n_layers, dropout, learning_rate, weight_decay, max_epochs, updates_per_epoch
        As for :class:`FairGNNClassifier`.
    patience, batch_size, device, verbose
        As for :class:`FairGNNClassifier`.
    validation_fraction : float, default=0.2
        The share of the labels that is held out from the network where ``fit`` gets no
        ``validation``. Where that is under ten nodes, the linear part predicts alone. With 0, the
        training nodes validate, and nothing keeps the network from overfitting.
    random_state : int, RandomState or None, default=None
        Fixes the fit.

    Attributes
    ----------
    network_share_ : float
        From 0 to 1: how much of the network's output is added to that of the linear part.
    linear_weights_ : ndarray of shape (hops + 1, n_features)
        The linear part, with its ``linear_intercept_``, for features scaled by ``linear_scaling_``.
    group_r2_ : float
        How well the columns and links predict the group, or 0 without a penalty.
    description_ : str
        What the fitted model is, in words.
    label_mean_, label_deviation_ : float
        What turns the model's output into the unit of y.
    history_ : dict of ndarray
        For each epoch, the training ``loss`` and ``penalty``, and the validation ``score``, which
        is minus the mean squared error in units of the labels' variance.
    best_epoch_, n_iter_, weights_, scaling_
        As for :class:`FairGNNClassifier`.

    Examples
    --------
    >>> from skfairgraph import FairGNNRegressor
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.metrics import delta_mean
    >>> G, merit = make_biased_graph(random_state=0)
    >>> pay = 40_000 + 9_000 * merit + 4_000 * G.s + 3_000 * G.X[:, 0]
    >>> model = FairGNNRegressor(random_state=0).fit(G[:1000], pay[:1000])
    >>> model.score(G[1000:], pay[1000:]) > 0.3
    True
    >>> delta_mean(pay[1000:], model.predict(G[1000:]), sensitive_features=G.s[1000:]) < 1000
    True
    """

    parameter_rules: ClassVar[Rules] = {
        "lam": real(0),
        "hops": integer(0),
        "keep_wild_labels": BOOLEAN,
        "updates_per_epoch": integer(1),
    }

    def __init__(
        self,
        encoder: Any = "sage",
        *,
        lam: float = 1.0,
        hops: int = 2,
        keep_wild_labels: bool = False,
        hidden_size: int = 32,
        n_layers: int = 1,
        dropout: float = 0.1,
        learning_rate: float = 0.01,
        weight_decay: float = 1e-3,
        max_epochs: int = 200,
        updates_per_epoch: int = 5,
        patience: int | None = 20,
        batch_size: int | str | None = "auto",
        validation_fraction: float = 0.2,
        device: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.encoder = encoder
        self.lam = lam
        self.hops = hops
        self.keep_wild_labels = keep_wild_labels
        self.hidden_size = hidden_size
        self.n_layers = n_layers
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.max_epochs = max_epochs
        self.updates_per_epoch = updates_per_epoch
        self.patience = patience
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def needs_groups(self) -> bool:
        return self.lam > 0

    def fit(self, G: Any, y: Any, *, sample_weight: Any = None, validation: Any = None) -> Self:
        """Train on the labels of the selected nodes.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            The training nodes, inside their graph.
        y : array-like of shape (n_nodes,)
            Their numbers. NaN, None or a masked entry means unlabelled.
        sample_weight : array-like of shape (n_nodes,), default=None
            Weights in the squared error, and not in the gap. A node of weight zero counts as
            unlabelled.
        validation : (Graph, array-like), default=None
            Other nodes of the same graph, and their numbers. They choose the checkpoint and
            ``network_share_``. By default ``validation_fraction`` of the labels is held out.

        Returns
        -------
        self
        """
        task = self._fit(G, y, sample_weight, validation)
        assert isinstance(task, Residuals)
        graph, linear = task.graph.observed, task.linear
        self.network_share_, self.group_r2_ = self._proven_share(task), linear.group_r2
        # The linear part needs no validation nodes, so its last fit learns from those too.
        nodes, self.linear_scaling_ = linear.task.all_labelled(), deepcopy(linear.scaling)
        self.linear_weights_, self.linear_intercept_ = linear.fit(
            nodes, lambda rows: self.network_share_ * self._network_output(graph[rows])
        )
        is_penalised = self._penalty_weight(task) > 0
        if is_penalised and self._output(graph[nodes.rows]).std() < _NEARLY_CONSTANT:
            warnings.warn(
                "FairGNNRegressor predicts nearly the same number for every node, so its small "
                "gaps mean nothing. Try a lower lam, or columns that say more than the group.",
                ConstantPredictionWarning,
                stacklevel=2,
            )
        return self

    @property
    def description_(self) -> str:
        """What the fitted model is, in words."""
        text = "The predictions come from a linear model on a person's own columns"
        if len(self.linear_weights_) > 1:
            text += " and their neighbours'"
        if self.network_share_ > 0:
            text += ", and a neural network for what that leaves"
        if not self.gaps_in_sample_:
            return f"{text}."
        text += (
            ". To narrow the gap in means, it offsets whatever in those suggests a person's group"
        )
        if self.group_r2_ > _NEARLY_CERTAIN:
            return f"{text}. They nearly give the group away, so in effect it predicts by group."
        return f"{text}, so it treats people by a proxy of their group."

    def predict(self, G: Any) -> np.ndarray:
        """The number for each selected node, in the unit of y.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            Any view of any graph with the features seen in ``fit``. Groups are not needed.

        Returns
        -------
        ndarray of shape (n_nodes,)
        """
        output = self._output(self.validate_graph(G, reset=False).observed)
        return self.label_mean_ + self.label_deviation_ * output

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the labelled nodes.

        Parameters
        ----------
        X : Graph, (X, A, s) tuple or array
            What :meth:`predict` takes. It has this name for scikit-learn's sake.
        y : array-like of shape (n_nodes,)
            The true numbers. Nodes whose label is missing are left out.
        sample_weight : array-like of shape (n_nodes,), default=None
            The weight of each node.

        Returns
        -------
        float
        """
        graph = as_graph(X)
        predicted = self.predict(X if is_plain(X) else graph)
        true, weights = read_node_numbers(y, graph), read_weights(sample_weight, len(graph))
        known = ~np.isnan(true) & (weights > 0)
        if not known.any():
            raise ValueError("y has no labels to score against: all of its values are missing.")
        return float(r2_score(true[known], predicted[known], sample_weight=weights[known]))

    def make_network(self) -> Network:
        network = super().make_network()
        network._allows_shortcuts = type(self) is FairGNNRegressor  # a subclass may add hooks
        return network

    def make_schedule(self, trainer: Trainer) -> Schedule:
        return Schedule(self.max_epochs, self.patience, averages=True)

    def make_epoch(self, trainer: Trainer) -> Epoch:
        network, task = trainer.network, trainer.task
        optimiser, batches = trainer.optimiser(network), trainer.labelled_batches()
        weight = self._penalty_weight(task)
        penalty = MeanGaps(trainer) if weight else lambda: 0.0

        def epoch(number: int) -> dict[str, Any]:
            for batch in islice(batches, self.updates_per_epoch):
                loss, gaps = task.loss(network(batch), batch), penalty()
                optimiser.step(loss + weight * gaps)
            return {"loss": loss, "penalty": gaps}

        return epoch

    def _read_task(self, graph: Graph, y: Any, sample_weight: Any, validation: Any) -> Regression:
        task = read_regression(
            graph,
            y,
            sample_weight,
            validation,
            self.validation_fraction,
            self.keep_wild_labels,
            self.seed_,
        )
        self.label_mean_, self.label_deviation_ = task.mean, task.deviation
        weight = self._penalty_weight(task)
        hops = 0 if self.encoder == "mlp" else self.hops
        return LinearPart(task, hops, closing=weight / (1 + weight), seed=self.seed_).residuals()

    def _make_head(self, width: int) -> Head:
        return Head(width, 1)

    def _penalty_weight(self, task: Task) -> float:
        return _WEIGHT_OF_LAM * self.lam if task.has_groups else 0.0

    def _proven_share(self, task: Regression) -> float:
        """The best multiple of the network's output on the validation nodes, less its noise."""
        if self.validation_fraction and not task.holds_out:
            return 0.0
        nodes = task.validation
        output = self._network_output(task.graph.observed[nodes.rows])
        output -= np.average(output, weights=nodes.weights)  # the intercept sees to the mean
        weighted = nodes.weights * output
        if not (size := weighted @ output):
            return 0.0
        best = weighted @ nodes.labels / size
        standard_error = np.linalg.norm(weighted * (nodes.labels - best * output)) / size
        noise = _NOISE_VARIANCES * standard_error**2
        return float(min(best - noise / best, 1)) if best > np.sqrt(noise) else 0.0

    def _network_output(self, graph: Graph) -> np.ndarray:
        return self._infer(graph, lambda network, batch: network(batch)[:, 0])

    def _output(self, graph: Graph) -> np.ndarray:
        """The predictions, in standard deviations of the labels from their mean."""
        linear = linear_output(graph.data, self.linear_scaling_, self.linear_weights_, graph.nodes)
        return self.linear_intercept_ + linear + self.network_share_ * self._network_output(graph)
