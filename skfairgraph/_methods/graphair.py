"""Graphair: a fair embedding, learned by contrast with an automatically debiased view."""

from copy import deepcopy
from dataclasses import fields, replace
from typing import Any, ClassVar, Self

import joblib
import numpy as np
import torch
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_memory

from .._graph import Graph
from .._graph.adjacency import read_adjacency
from .._graph.arrays import dense
from .._graph.data import GraphData, Links
from .._nn.batches import Reader
from .._nn.loop import train
from .._nn.runtime import DEVICE, choose_device, export_weights, restore, seeded
from .._nn.scaling import column_moments
from .._nn.sparse import SparseMatrix
from .._params import BOOLEAN, NONE, POSITIVE, SEED, Rule, Rules, instance, integer, one_of, real
from .._random import draw_seed
from .base import GraphTransformer
from .graphair_network import GraphairNetwork
from .graphair_training import WALK_LENGTH, Settings, make_epoch
from .graphair_views import SampledPairs

_AUTO_EXACT_NODES = 500
_MAX_EXACT_NODES = {"gcn": 8000, "gat": 4000}  # about 4 GiB
_AUTO_WHOLE_NODES, _AUTO_ROOTS = 10_000, 1000
_TOLERANCE = 0.3  # standard deviations between the groups, which is an AUC of 0.58


class GraphairTransformer(ClassNamePrefixFeaturesOutMixin, GraphTransformer):
    """An embedding that keeps what the graph says about a node, and hides its group.

    Graphair (Ling, Jiang, Luo, Ji and Zou, 2023) trains an augmenter to perturb edges and mask
    features until an adversary cannot recover s, and an encoder to agree on the original graph
    and that fair view. The loss is α·adversarial + β·contrastive + γ·(edge + λ·feature).

    It learns from the whole graph, and needs no labels. The result is a Graph whose X is the
    embedding; it converts to an array, so any classifier can follow it in a Pipeline.

    Parameters
    ----------
    alpha : float, default=1.0
        The weight of fairness. Zero turns off the adversary, and the projections below.
    beta, gamma : float, default=0.1 and 1.0
        The weights of the contrastive loss, and of the two reconstruction losses.
    lam : float, default=1.0
        The weight of feature reconstruction beside edge reconstruction.
    encoder : {"gcn", "gat"}, default="gcn"
        The backbone of all three networks, two layers deep.
    objective : {"guarded", "published"}, default="guarded"
        As published, the adversary sees only the fair view, while the embedding is of the original
        graph and still holds s. ``"guarded"`` projects the differences between the groups out
        of each layer of the encoder, where they exceed 0.3 / √α standard deviations. It also
        bounds the adversarial loss, and keeps the fair view as sparse as the graph.
    solver : {"auto", "exact", "sampled"}, default="auto"
        ``"exact"`` scores all pairs of nodes, and refuses over 8,000 nodes a batch (4,000 with
        GAT). ``"sampled"`` is linear in nodes and edges. ``"auto"`` is exact up to 500 nodes.
    feature_masking, edge_perturbation : bool, default=True
        The two halves of the augmenter.
    hidden_size : int, default=64
        The width of all layers, and of the embedding.
    learning_rate, weight_decay : float, default=0.0005 and 1e-5
        For Adam.
    max_epochs : int, default=50
        The epochs after the warm-up. An epoch is one update on one batch.
    warmup_epochs : int, default=50
        Epochs in which the augmenter learns to reconstruct, and nothing else.
    batch_size : int, "auto" or None, default="auto"
        The number of roots of the random walks, of length 3, that make a batch. None is the whole
        graph. ``"auto"`` is None up to 10,000 nodes, and 1,000 above.
    memory : str or joblib.Memory, default=None
        A folder in which processes and later runs share fits.
    device : str, default="auto"
        Where to train. ``"auto"`` takes a GPU for large updates.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, RandomState or None, default=None
        Fixes the fit. With an integer, the folds of a search in one process share it.

    Attributes
    ----------
    history_ : dict of ndarray
        The ``adversarial``, ``contrastive``, ``edge``, ``feature`` and ``total`` loss of each
        epoch, the warm-up included. A term that is not in use is zero.
    solver_ : str
        The solver that ran.
    weights_, scaling_ : dict of ndarray
        The networks, and the scaling of their input.

    Examples
    --------
    >>> from skfairgraph import GraphairTransformer
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(200, random_state=0)
    >>> GraphairTransformer(max_epochs=10, random_state=0).fit_transform(G).shape
    (200, 64)
    """

    _rules: ClassVar[Rules] = {
        **dict.fromkeys(["alpha", "beta", "gamma", "lam", "weight_decay"], real(0)),
        "encoder": one_of("gcn", "gat"),
        "objective": one_of("guarded", "published"),
        "solver": one_of("auto", "exact", "sampled"),
        "feature_masking": BOOLEAN,
        "edge_perturbation": BOOLEAN,
        "hidden_size": integer(1),
        "learning_rate": POSITIVE,
        "max_epochs": integer(1),
        "warmup_epochs": integer(0),
        "batch_size": integer(1) | one_of("auto", None),
        "memory": instance(str, "a folder's name")
        | Rule("a joblib.Memory", lambda value: hasattr(value, "cache"))
        | NONE,
        "device": DEVICE,
        "verbose": BOOLEAN | integer(0),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        beta: float = 0.1,
        gamma: float = 1.0,
        lam: float = 1.0,
        encoder: str = "gcn",
        objective: str = "guarded",
        solver: str = "auto",
        feature_masking: bool = True,
        edge_perturbation: bool = True,
        hidden_size: int = 64,
        learning_rate: float = 5e-4,
        weight_decay: float = 1e-5,
        max_epochs: int = 50,
        warmup_epochs: int = 50,
        batch_size: int | str | None = "auto",
        memory: Any = None,
        device: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def _needs_groups(self) -> bool:
        return self.alpha > 0

    def fit(self, G: Any, y: Any = None) -> Self:
        """Train on all nodes of G's whole graph.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            The graph.
        y : ignored

        Returns
        -------
        self
        """
        data = self._read_for_fit(G).data
        n_roots: Any = self.batch_size
        if n_roots == "auto":
            n_roots = None if data.n_nodes <= _AUTO_WHOLE_NODES else _AUTO_ROOTS
        n_nodes = min(data.n_nodes, n_roots * (WALK_LENGTH + 1)) if n_roots else data.n_nodes
        self.solver_ = self._choose_solver(n_nodes)
        self.seed_, self.n_groups_ = draw_seed(self.random_state), 0
        if data.groups is not None:
            self.n_groups_ = len(data.groups.names)
        given = {
            **vars(self),
            "exact": self.solver_ == "exact",
            "n_roots": n_roots,
            "seed": self.seed_,
        }
        settings = Settings(**{each.name: given[each.name] for each in fields(Settings)})
        width = (
            self.hidden_size + self.n_features_in_ + settings.exact * n_nodes
        ) * self.hidden_size
        work = 10.0 * n_nodes * width
        device = choose_device(self.device, work)
        shared = check_memory(self.memory).cache(_train, ignore=["work", "verbose"])
        fitted = data.cache.get(
            (settings, device), lambda: shared(data, settings, device, work, self.verbose)
        )
        self.weights_, self.scaling_, self.history_ = deepcopy(fitted)
        self._n_features_out = self.hidden_size
        return self

    def _choose_solver(self, n_nodes: int) -> str:
        if self.solver == "auto":
            return "exact" if n_nodes <= _AUTO_EXACT_NODES else "sampled"
        if self.solver == "exact" and n_nodes > _MAX_EXACT_NODES[self.encoder]:
            raise ValueError(
                f"solver='exact' needs memory for all pairs of {n_nodes:,} nodes, and its limit "
                f"is {_MAX_EXACT_NODES[self.encoder]:,}. Use solver='sampled', or a batch_size."
            )
        return self.solver

    def _restore(self) -> tuple[GraphairNetwork, Reader]:
        network = restore(
            lambda: _make_network(self, self.n_features_in_, self.n_groups_), self.weights_
        )
        return network, Reader(network.encoder.plan, self.scaling_, dtype=torch.float64)

    def _transform(self, graph: Graph) -> Graph:
        (network, reader), names = self._restore(), self.get_feature_names_out()
        mean, factor = self.scaling_["output_mean"], self.scaling_["output_factor"]
        key = "embedding", self.encoder, joblib.hash((self.weights_, self.scaling_))

        def embed(data: GraphData) -> GraphData:
            embedding = network.encoder(reader.batch(data, np.arange(data.n_nodes))).numpy()
            X = ((embedding - mean) * factor).astype(data.X.dtype, copy=False)
            return replace(data, X=X, feature_names=names, is_embedding=True)

        return graph.derive(lambda data: data.cache.get(key, lambda: embed(data)))

    def augment(self, G: Any) -> Graph:
        """The fair view of a graph: one draw from the augmenter, and always the same one.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            Any view of any graph with the features seen in ``fit``.

        Returns
        -------
        Graph
            The same nodes, which unpack to (X', A', s). A masked value is its column's mean, or
            zero in wide sparse X. New edges come from a sample of the pairs, so A' is sparse.
        """
        graph = self._read_fitted(G)
        (network, reader), seed, published = (
            self._restore(),
            self.seed_,
            self.objective == "published",
        )
        augmenter, masks, perturbs = network.augmenter, self.feature_masking, self.edge_perturbation

        def draw(data: GraphData) -> GraphData:
            X, links = data.X, data.links
            with seeded(seed):
                z = augmenter.encoder(reader.batch(data, np.arange(data.n_nodes)))
                if masks:
                    x = reader.tensor(reader.features(data))
                    X = _masked(X, x, augmenter.draw_mask(z, x), reader.scaling)
                if perturbs:
                    pairs = SampledPairs(links, published, "cpu", np.random.default_rng(seed))
                    incoming = pairs.perturb(pairs.score(augmenter.for_edges(z))).to_scipy()
                    A = read_adjacency(incoming.T, data.n_nodes, None, links.directed)
                    links = Links(A, links.directed)
            return replace(data, X=X, links=links)

        return graph.derive(draw)


def _masked(X: Any, x: Any, mask: torch.Tensor, scaling: dict[str, np.ndarray]) -> Any:
    if isinstance(x, SparseMatrix):
        return sparse.csr_array(X * SparseMatrix(x.pattern, mask).to_scipy(), dtype=X.dtype)
    return np.where(mask.numpy(), dense(X), (scaling["offset"] + scaling["mean"]).astype(X.dtype))


def _make_network(settings: Any, n_features: int, n_groups: int) -> GraphairNetwork:
    is_guarded = settings.objective == "guarded" and settings.alpha > 0
    tolerance = _TOLERANCE / settings.alpha**0.5 if is_guarded else None
    return GraphairNetwork(settings.encoder, n_features, settings.hidden_size, n_groups, tolerance)


def _train(
    data: GraphData, settings: Settings, device: torch.device, work: float, verbose: bool
) -> tuple[dict[str, np.ndarray], ...]:
    """The weights, the scaling and the history."""
    n_groups = 0 if data.groups is None else len(data.groups.names)
    with seeded(settings.seed, device, work):
        network = _make_network(settings, data.X.shape[1], n_groups).to(device)
        reader = Reader.fit(network.encoder.plan, data, device, aggregates=False)
        history, _ = train(
            network,
            make_epoch(network, data, reader, settings),
            name="GraphairTransformer",
            max_epochs=settings.warmup_epochs + settings.max_epochs,
            verbose=verbose,
        )
        with torch.no_grad():  # the final weights, and all nodes where there were batches
            groups = None if data.groups is None else reader.tensor(data.groups.codes)
            embedding = network.embed_and_refit(reader.batch(data, np.arange(data.n_nodes)), groups)
    # The contrastive loss sees only angles, which leaves a scale that linear models cannot use.
    mean, deviation = column_moments(embedding.numpy(force=True))
    # Where the projections left nothing, the rounding errors still hold s.
    factor = np.where(deviation > 1e-5, 1 / np.maximum(deviation, 1e-5), 0)
    scaling = {**reader.scaling, "output_mean": mean, "output_factor": factor}
    return export_weights(network), scaling, history
