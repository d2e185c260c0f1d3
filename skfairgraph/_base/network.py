"""The base of every estimator that trains a network, whatever its task."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from .._graph import Graph
from .._graph.data import GraphData
from .._utils.params import NONE, POSITIVE, SEED, VERBOSE, Rules, integer, one_of, real
from .._utils.seeds import draw_seed
from ..nn import Epoch, Network, Reader, Schedule, Task, Trainer, Validate, make_encoder, train
from ..nn._encoders import ENCODER
from ..nn._runtime import DEVICE, choose_device, export_weights, named_tensors, restored, seeded
from ..nn._trainer import BATCH_SIZE
from .estimator import GraphEstimator


class NetworkEstimator(GraphEstimator):
    """Joins a task, a method and the trainer, and keeps the result as plain arrays.

    A subclass for a task writes ``_read_task`` and ``_make_head``. A method overrides the hooks
    whose names are public.
    """

    parameter_rules: ClassVar[Rules] = {
        "encoder": ENCODER,
        "hidden_size": integer(1),
        "n_layers": integer(1),
        "dropout": real(0, 1, ends="[)"),
        "learning_rate": POSITIVE,
        "weight_decay": real(0),
        "max_epochs": integer(1),
        "patience": integer(1) | NONE,
        "batch_size": integer(4) | one_of("auto", None),  # batch norm needs two rows in each part
        "validation_fraction": real(0, 1, ends="[)"),
        "device": DEVICE,
        "verbose": VERBOSE,
        "random_state": SEED,
    }
    encoder: Any
    hidden_size: int
    n_layers: int
    dropout: float
    learning_rate: float
    weight_decay: float
    max_epochs: int
    patience: int | None
    batch_size: Any
    gap_weight: float = 0.0
    validation_fraction: float
    device: Any
    verbose: bool
    random_state: Any

    # The method

    def make_epoch(self, trainer: Trainer) -> Epoch:
        """A function that makes one epoch's updates, and returns its losses by name.

        It is given the epoch's number. By default it makes one update on the task's loss alone.
        """
        network, batches = trainer.network, trainer.labelled_batches()
        optimiser = trainer.optimiser(network)

        def epoch(number: int) -> dict[str, Tensor]:
            batch = next(batches)
            loss = trainer.task.loss(network(batch), batch)
            optimiser.step(loss)
            return {"loss": loss}

        return epoch

    def make_network(self) -> Network:
        """A new network. It is built again to predict, so put in it all that prediction needs."""
        encoder = self.make_encoder()
        return Network(encoder, self._make_head(encoder.width))

    def make_encoder(self) -> Any:
        """A new encoder: a module from a batch to embeddings, with a ``plan`` and a ``width``."""
        return make_encoder(
            self.encoder, self.n_features_in_, self.hidden_size, self.n_layers, self.dropout
        )

    def make_validation(self, trainer: Trainer) -> Validate:
        """A function that scores the network after each epoch. The best ``"score"`` is kept."""
        batch = trainer.validation_batch()
        gap_weight = self.gap_weight if self.needs_groups() else 0.0
        score = trainer.task.make_scorer(trainer.validation_nodes, gap_weight)

        def validate() -> dict[str, float]:
            by_class, _ = trainer._forward(batch)
            return score(by_class.t())

        return validate

    def make_schedule(self, trainer: Trainer) -> Schedule:
        """When to stop training, and which weights to keep."""
        return Schedule(self.max_epochs, self.patience)

    def prepare_graph(self, data: GraphData) -> GraphData:
        """The whole graph's arrays as this method reads them, to train and to predict alike."""
        return data

    # The task

    def _read_task(self, graph: Graph, y: Any, sample_weight: Any, validation: Any) -> Task:
        """Check the arguments of ``fit``, and note what prediction needs to know of them."""
        raise NotImplementedError

    def _make_head(self, width: int) -> nn.Module:
        """A new layer from embeddings of this width to the task's output."""
        raise NotImplementedError

    # Fitting and predicting

    def _fit(self, G: Any, y: Any, sample_weight: Any, validation: Any) -> Task:
        """Train and set the fitted attributes, without the warnings that ``fit`` may add."""
        graph = self.validate_graph(G, reset=True).derive(self.prepare_graph)
        self.seed_ = draw_seed(self.random_state)
        task = self._read_task(graph, y, sample_weight, validation)
        batch_size = BATCH_SIZE if self.batch_size == "auto" else self.batch_size
        work = self._work(task.observed, min(len(task.train), batch_size or len(task.train)))
        device = choose_device(self.device, work)
        with seeded(self.seed_, device, work):
            trainer = Trainer(
                task,
                self.make_network(),
                learning_rate=self.learning_rate,
                weight_decay=self.weight_decay,
                batch_size=batch_size,
                device=device,
                rng=np.random.default_rng(self.seed_),
            )
            built = named_tensors(trainer.network).keys()
            epoch = self.make_epoch(trainer)
            if changed := named_tensors(trainer.network).keys() ^ built:
                raise ValueError(
                    f"make_epoch changed which weights the network has, such as {min(changed)!r}, "
                    "so it could not be rebuilt to predict. Do that in make_network."
                )
            trainer._limit_threads()
            self.history_, self.best_epoch_ = train(
                trainer.network,
                epoch,
                self.make_schedule(trainer),
                validate=self.make_validation(trainer),
                name=type(self).__name__,
                verbose=self.verbose,
            )
            self.weights_ = export_weights(trainer.network)
        self.scaling_ = {
            name: each.copy() for name, each in trainer.observed_reader.scaling.items()
        }
        self.gaps_in_sample_ = trainer.reads_all_groups
        self.n_iter_ = len(self.history_["score"])
        return task

    def _work(self, data: GraphData, n_rows: int) -> float:
        """A rough count of the multiply-adds in one update on this many nodes."""
        if callable(self.encoder):
            n_rows = data.n_nodes + data.links.A.nnz
        elif self.n_layers > 1 or self.encoder == "gat":
            n_rows = min(n_rows * (1 + data.links.A.nnz // data.n_nodes), data.n_nodes)
        return n_rows * (data.X.size / data.n_nodes + self.hidden_size) * self.hidden_size

    def _infer(self, G: Any, output: Callable[[Any, Any], Tensor]) -> np.ndarray:
        """``output(network, batch)`` for the selected nodes."""
        graph = self.validate_graph(G, reset=False).observed.derive(self.prepare_graph)
        work = self._work(graph.data, len(graph))
        with restored(self.make_network, self.weights_, self.seed_, work) as (network, dtype):
            reader = Reader(graph.data, network.encoder.plan, self.scaling_, dtype=dtype)
            batches = reader.batches(graph.nodes, raw=network.reads_raw_batches)
            return np.concatenate([output(network, each).double().numpy() for each in batches])

    def embed(self, G: Any) -> np.ndarray:
        """The encoder's output for each selected node.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            Any view of any graph with the features seen in ``fit``.

        Returns
        -------
        ndarray of shape (n_nodes, width)
        """
        return self._infer(G, lambda network, batch: network.embed(batch))
