"""The base of the network classifiers. A method adds its losses and its order of updates."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from .._graph.data import GraphData
from .._nn.batches import Batch, Reader, split_rows
from .._nn.encoders import make_encoder
from .._nn.layers import Head
from .._nn.loop import Epoch, Validate, train
from .._nn.losses import label_targets
from .._nn.runtime import DEVICE, choose_device, export_weights, restore, seeded
from .._params import BOOLEAN, NONE, POSITIVE, SEED, Rules, instance, integer, one_of, real
from .._random import draw_seed
from ..exceptions import ConstantPredictionWarning
from ..metrics._confusion import defined_sum, roc_auc
from .base import GraphClassifier
from .task import Nodes, Task, read_task

_AUTO_BATCH_SIZE = 2048
_MAX_VALIDATION_NODES = 20_000
_PREDICTED_AT_ONCE = 32_768


class Network(nn.Module):
    """An encoder and a linear head. Its output has a row of logits for each class."""

    def __init__(self, encoder: Any, n_classes: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = Head(encoder.width, n_classes)

    def embed(self, batch: Batch) -> Tensor:
        return self.encoder.forward(batch)

    def forward(self, batch: Batch) -> Tensor:
        if self.encoder.is_linear and isinstance(batch.x, Tensor):
            return self.head.after(self.encoder.layers[0], batch.x)
        return self.head.forward(self.embed(batch))

    def forward_both(self, first: Batch, second: Batch) -> Tensor:
        """The logits of two batches side by side, in one pass where that is possible."""
        if first.blocks or not isinstance(first.x, Tensor):
            return torch.cat([self(first), self(second)], dim=1)
        return self(Batch(torch.cat([first.x, second.x])))


class LabelledBatch(NamedTuple):
    batch: Batch
    targets: Tensor  # see label_targets
    part: int  # which of ``Training.parts`` it holds


@dataclass(frozen=True, eq=False)
class Training:
    """What a method has to work with during ``fit``."""

    task: Task
    network: Any
    reader: Reader  # for the observed graph
    edited_reader: Reader
    rng: np.random.Generator
    parts: list[Nodes]  # the training nodes, in batches
    logit_shift: Tensor  # added to the logits for every decision; of shape (n_classes, 1)

    @cached_property
    def targets(self) -> list[np.ndarray]:
        """The ``label_targets`` of each part."""
        n_classes, total = len(self.task.classes), self.task.train.weights.sum() / len(self.parts)
        return [label_targets(part.labels, part.weights / total, n_classes) for part in self.parts]

    @cached_property
    def validation(self) -> Nodes:
        """The validation nodes, or a sample of them where they are very many."""
        nodes = self.task.validation
        return nodes[split_rows(len(nodes), _MAX_VALIDATION_NODES, self.rng)[0]]

    def group_batches(
        self, memberships: np.ndarray, size: int, reader: Reader | None = None
    ) -> Callable[[], LabelledBatch]:
        """Like ``labelled_batches``, for a loss over all nodes whose targets are their groups.

        ``memberships`` has a row for each group. Nodes that belong to none are left out.
        """
        known = np.flatnonzero(memberships.any(axis=0))
        parts = [known[part] for part in split_rows(len(known), size, self.rng)]
        return self._batches(parts, [-memberships[:, rows] / len(rows) for rows in parts], reader)

    def labelled_batches(self, reader: Reader | None = None) -> Callable[[], LabelledBatch]:
        """A function that gives the next batch of training nodes, from the edited graph."""
        return self._batches([part.rows for part in self.parts], self.targets, reader)

    def _batches(
        self, parts: list[np.ndarray], arrays: list[np.ndarray], reader: Reader | None
    ) -> Callable[[], LabelledBatch]:
        next_batch = (reader or self.edited_reader).cycle(self.task.edited, parts, self.rng)
        targets = [self.reader.tensor(each) for each in arrays]

        def next_labelled() -> LabelledBatch:
            part, batch = next_batch()
            return LabelledBatch(batch, targets[part], part)

        return next_labelled


class NetworkClassifier(GraphClassifier):
    """Checks, scaling, the loop, the checkpoint and prediction, for every network classifier.

    A subclass stores the parameters in ``_rules`` and its own, and writes ``_make_epoch``.
    """

    _rules: ClassVar[Rules] = {
        "encoder": one_of("gcn", "gin", "sage"),
        "hidden_size": integer(1),
        "n_layers": integer(1),
        "dropout": real(0, 1, ends="[)"),
        "learning_rate": POSITIVE,
        "weight_decay": real(0),
        "max_epochs": integer(1),
        "patience": integer(1) | NONE,
        "batch_size": integer(4) | one_of("auto", None),
        "gap_weight": real(0),
        "validation_fraction": real(0, 1, ends="[)"),
        "class_weight": instance(dict, "a dict") | one_of("balanced", None),
        "device": DEVICE,
        "verbose": BOOLEAN | integer(0),
        "random_state": SEED,
    }

    def _make_epoch(self, training: Training) -> Epoch:
        """A function that runs one epoch and returns its losses by name."""
        raise NotImplementedError

    def _make_network(self) -> Any:
        encoder = make_encoder(
            self.encoder, self.n_features_in_, self.hidden_size, self.n_layers, self.dropout
        )
        return Network(encoder, len(self.classes_))

    def _prepare(self, data: GraphData) -> GraphData:
        """The graph as this method uses it, for training and prediction alike."""
        return data

    def _batch_maker(
        self, network: Any, reader: Reader, data: GraphData, rows: np.ndarray
    ) -> Callable[[], Batch]:
        """A function that gives the network's input to validate or predict these nodes."""
        batch = reader.batch(data, rows)
        return lambda: batch

    def _loop_options(self, task: Task) -> dict[str, Any]:
        """Further arguments of ``train``."""
        return {}

    def fit(self, G: Any, y: Any, *, sample_weight: Any = None, validation: Any = None) -> Self:
        """Train on the labels of the selected nodes.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            The training nodes, inside their graph.
        y : array-like of shape (n_nodes,)
            Their classes. NaN or None means unlabelled.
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
        if self.history_["n_classes_predicted"][self.best_epoch_] == 1:
            warnings.warn(
                f"{type(self).__name__} predicts one class for every validation node, so its gaps "
                "of zero mean nothing. Try class_weight='balanced' or a weaker fairness term.",
                ConstantPredictionWarning,
                stacklevel=2,
            )
        return self

    def _fit(self, G: Any, y: Any, sample_weight: Any, validation: Any) -> None:
        graph = self._read_for_fit(G).derive(self._prepare)
        seed = draw_seed(self.random_state)
        rng = np.random.default_rng(seed)
        task = read_task(
            graph, y, sample_weight, validation, self.validation_fraction, self.pos_label, rng
        )
        self.classes_ = task.classes
        # Whoever asks for balanced classes wants them balanced in the decisions too.
        is_balanced = self.class_weight == "balanced"
        self.logit_shift_ = np.zeros(len(task.classes)) if is_balanced else task.log_prior_shift()
        task = task.weighted_by_class(self.class_weight)

        size = _AUTO_BATCH_SIZE if self.batch_size == "auto" else self.batch_size
        parts = [task.train[part] for part in split_rows(len(task.train), size, rng)]
        work = self._work(task, len(parts[0]))
        device = choose_device(self.device, work)
        with seeded(seed, device, work):
            network = self._make_network().to(device)
            reader = Reader.fit(network.encoder.plan, task.observed, device)
            network.head.bias.data.copy_(reader.tensor(task.log_class_shares()))
            shift = reader.tensor(self.logit_shift_[:, None])
            # An edit can move a column's mean far, which would bias every observed prediction.
            edited = Reader.fit(network.encoder.plan, task.edited, device)
            training = Training(task, network, reader, edited, rng, parts, shift)
            self.history_, self.best_epoch_ = train(
                network,
                self._make_epoch(training),
                name=type(self).__name__,
                max_epochs=self.max_epochs,
                validate=self._make_validate(training),
                patience=self.patience,
                verbose=self.verbose,
                **self._loop_options(task),
            )
        self.weights_, self.scaling_ = export_weights(network), reader.scaling
        self.n_iter_ = len(self.history_["score"])

    def _work(self, task: Task, n_rows: int) -> float:
        """A rough count of the multiply-adds in one update."""
        data = task.observed
        if callable(self.encoder):
            n_rows = data.n_nodes + data.links.A.nnz
        elif self.n_layers > 1 or self.encoder == "gat":
            n_rows = min(n_rows * (1 + data.links.A.nnz // data.n_nodes), data.n_nodes)
        return n_rows * (data.X.size / data.n_nodes + self.hidden_size) * self.hidden_size

    def _make_validate(self, training: Training) -> Validate:
        """The FairEST paper's checkpoint score: ACC + AUC + F1 − ΔSP − ΔEO."""
        task, network = training.task, training.network
        nodes = training.validation
        get_batch = self._batch_maker(network, training.reader, task.observed, nodes.rows)
        gap_weight, count = self.gap_weight * self._needs_groups(), task.counter(nodes)

        def validate() -> dict[str, float]:
            logits = network(get_batch()) + training.logit_shift
            scores = logits.log_softmax(dim=0).cpu().numpy()
            confusion = count(best_rows(scores))
            quality = {
                "accuracy": confusion.accuracy(),
                "roc_auc": roc_auc(nodes.labels, scores),
                "f1": confusion.f1(),
            }
            gaps = {name: confusion.gap(name) for name in ("delta_sp", "delta_eo")}
            return {
                "score": defined_sum(*quality.values()) - gap_weight * defined_sum(*gaps.values()),
                **quality,
                **gaps,
                "n_classes_predicted": int(np.count_nonzero(confusion.matrix.sum(axis=0))),
            }

        return validate

    def _infer(self, G: Any, output: Callable[[Any, Any], Tensor]) -> np.ndarray:
        graph = self._read_fitted(G).observed.derive(self._prepare)
        network = restore(self._make_network, self.weights_)
        plan = network.encoder.plan
        reader = Reader(plan, self.scaling_, dtype=torch.float64)
        # Parts would each repeat the layers that they share, so a deep model takes all at once.
        step = len(graph) if plan.n_blocks or plan.whole_graph else _PREDICTED_AT_ONCE
        parts = np.split(graph.nodes, range(step, len(graph), step))
        batches = (self._batch_maker(network, reader, graph.data, rows)() for rows in parts)
        return np.concatenate([output(network, batch).numpy() for batch in batches])

    def predict_proba(self, G: Any) -> np.ndarray:
        """The probability of each class, in the order of ``classes_``.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            Any view of any graph with the features seen in ``fit``. Groups are not needed.

        Returns
        -------
        ndarray of shape (n_nodes, n_classes)
        """

        def probabilities(network: Any, batch: Any) -> Tensor:
            return (network(batch) + torch.tensor(self.logit_shift_[:, None])).softmax(dim=0).T

        return self._infer(G, probabilities)

    def embed(self, G: Any) -> np.ndarray:
        """The encoder's output for each selected node. G is as for :meth:`predict_proba`."""
        return self._infer(G, lambda network, batch: network.embed(batch))


def best_rows(scores: np.ndarray) -> np.ndarray:
    """``argmax(axis=0)``, which NumPy is slow at for a few long rows."""
    best, peak = np.zeros(scores.shape[1], dtype=np.intp), scores[0]
    for row in range(1, len(scores)):
        np.putmask(best, scores[row] > peak, row)
        peak = np.maximum(peak, scores[row])
    return best
