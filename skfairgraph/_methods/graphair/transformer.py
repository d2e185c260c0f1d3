"""Graphair: a fair embedding, learned by contrast with an automatically debiased view."""

import warnings
from contextlib import AbstractContextManager
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, ClassVar, Self

import joblib
import numpy as np
import torch
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_memory

from ..._graph import Graph
from ..._graph.arrays import dense
from ..._graph.data import GraphData
from ..._utils.params import BOOLEAN, NONE, POSITIVE, SEED, VERBOSE, Rules, instance, settings_of
from ..._utils.seeds import draw_seed
from ...base import GraphTransformer, Rule, integer, one_of, real
from ...nn import Reader, seeded
from ...nn._encoders import PYG_MODEL
from ...nn._runtime import DEVICE, choose_device, restored
from ...nn._sparse import SparseMatrix
from .fitting import fit_graphair
from .guard import choose_code_size
from .network import GraphairNetwork
from .projections import add_projections
from .training import WALK_LENGTH, Settings
from .views import SampledPairs

_AUTO_EXACT_NODES = 500  # a quarter of a million pairs
# About 4 GiB for the built-in ones. A PyG model also holds a message for every pair.
_MAX_EXACT_NODES, _MAX_EXACT_PYG_NODES = {"gcn": 8000, "gat": 4000}, 1000
_AUTO_ROOTS = 1000  # as published
_AUTO_WHOLE_NODES = 10_000  # larger graphs get batches
_AUTO_WHOLE_GUARDED_NODES = 4000  # as in a batch. The guard loses nothing, as it reads all nodes
_EPOCHS = {"guarded": 100, "published": 50}  # by default; the guard needs about 600 updates


class GraphairTransformer(ClassNamePrefixFeaturesOutMixin, GraphTransformer):
    """An embedding that keeps what the graph says about a node, and hides its group.

    Graphair (Ling, Jiang, Luo, Ji and Zou, 2023) trains an augmenter to perturb edges and mask
    features until an adversary cannot recover s, and an encoder to agree on the original graph
    and that fair view. The loss is α·adversarial + β·contrastive + γ·(edge + λ·feature).

    By default a guard follows the encoder. It turns a node's own columns and the encoder's output
    into a coarse code, from which a decoder that is told the group can rebuild them, and from which
    an adversary cannot tell the group. :func:`skfairgraph.metrics.leakage` measures what is left.

    It learns from the whole graph, and needs no labels. The result is a Graph whose X is the
    embedding; it converts to an array, so any classifier can follow it in a Pipeline.

    Parameters
    ----------
    alpha : float, default=1.0
        The weight of hiding the group. Zero turns off the adversaries.
    beta, gamma : float, default=0.1 and 1.0
        The weights of the contrastive loss, and of the two reconstruction losses. The guard hides
        with the strength α / (β + γ).
    lam : float, default=1.0
        The weight of feature reconstruction beside edge reconstruction. In the guard it weighs a
        node's own columns beside its neighbourhood: lower it where the links carry the label.
    encoder : {"gcn", "gat"}, torch module or callable, default="gcn"
        The backbone of all three networks, two layers deep; or your own PyG model, as for
        :class:`FairGNNClassifier`. The augmenter learns through ``edge_weight``, so that model
        must use it, unless ``edge_perturbation`` is off. Its fits are not shared.
    objective : {"guarded", "published"}, default="guarded"
        As published, the adversary sees only the fair view, while the embedding is of the original
        graph and still holds s. ``"guarded"`` adds the guard, bounds the adversarial loss, and
        keeps the fair view as sparse as the graph.
    solver : {"auto", "exact", "sampled"}, default="auto"
        ``"exact"`` scores all pairs of nodes, and refuses over 8,000 nodes a batch (4,000 with
        GAT, and 1,000 with your own encoder). ``"sampled"`` is linear in nodes and edges.
        ``"auto"`` is exact for a built-in encoder on up to 500 nodes.
    feature_masking, edge_perturbation : bool, default=True
        The two halves of the augmenter.
    hidden_size : int, default=64
        The width of the GNNs, and of the embedding.
    learning_rate, weight_decay : float, default=0.0005 and 1e-5
        For Adam, in the GNNs. The guard has its own.
    max_epochs : int, default=None
        The epochs after the warm-up: by default 100, or 50 as published. An epoch is one update of
        the GNNs on one batch, and six small ones of the guard.
    warmup_epochs : int, default=50
        Epochs in which the augmenter learns to reconstruct, and nothing else.
    batch_size : int, "auto" or None, default="auto"
        The number of roots of the random walks, of length 3, that make a batch. None is the whole
        graph. ``"auto"`` is 1,000 above 4,000 nodes, or above 10,000 with the published objective
        or the exact solver, and otherwise None.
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
        epoch, the warm-up included. A term that is not in use is zero. The guard adds
        ``guard_distortion``, ``guard_rate``, ``guard_adversarial`` and ``guard_mmd``.
    code_size_ : int or None
        The guard fills at most this many columns of the embedding, about as many as X has, and the
        others are zero. None without a guard.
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

    parameter_rules: ClassVar[Rules] = {
        **dict.fromkeys(["alpha", "beta", "gamma", "lam", "weight_decay"], real(0)),
        "encoder": one_of("gcn", "gat") | PYG_MODEL,
        "objective": one_of("guarded", "published"),
        "solver": one_of("auto", "exact", "sampled"),
        "feature_masking": BOOLEAN,
        "edge_perturbation": BOOLEAN,
        "hidden_size": integer(1),
        "learning_rate": POSITIVE,
        "max_epochs": integer(1) | NONE,
        "warmup_epochs": integer(0),
        "batch_size": integer(1) | one_of("auto", None),
        "memory": instance(str, "a folder's name")
        | Rule("a joblib.Memory", lambda value: hasattr(value, "cache"))
        | NONE,
        "device": DEVICE,
        "verbose": VERBOSE,
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        beta: float = 0.1,
        gamma: float = 1.0,
        lam: float = 1.0,
        encoder: Any = "gcn",
        objective: str = "guarded",
        solver: str = "auto",
        feature_masking: bool = True,
        edge_perturbation: bool = True,
        hidden_size: int = 64,
        learning_rate: float = 5e-4,
        weight_decay: float = 1e-5,
        max_epochs: int | None = None,
        warmup_epochs: int = 50,
        batch_size: int | str | None = "auto",
        memory: Any = None,
        device: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.lam = lam
        self.encoder = encoder
        self.objective = objective
        self.solver = solver
        self.feature_masking = feature_masking
        self.edge_perturbation = edge_perturbation
        self.hidden_size = hidden_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.max_epochs = max_epochs
        self.warmup_epochs = warmup_epochs
        self.batch_size = batch_size
        self.memory = memory
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def needs_groups(self) -> bool:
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
        data = self.validate_graph(G, reset=True).data
        n_roots = self._choose_n_roots(data.n_nodes)
        n_nodes = min(data.n_nodes, n_roots * (WALK_LENGTH + 1)) if n_roots else data.n_nodes
        self.solver_ = self._choose_solver(n_nodes)
        self.seed_, self.n_groups_ = draw_seed(self.random_state), data.n_groups
        is_exact = self.solver_ == "exact"
        self.code_size_ = None
        if self.objective == "guarded":
            self.code_size_ = choose_code_size(self.n_features_in_, self.hidden_size)
        settings = settings_of(
            Settings,
            self,
            max_epochs=self.max_epochs or _EPOCHS[self.objective],
            code_size=self.code_size_,
            exact=is_exact,
            n_roots=n_roots,
            seed=self.seed_,
        )
        width = self.hidden_size + self.n_features_in_ + (n_nodes if is_exact else 0)
        work = 10.0 * n_nodes * width * self.hidden_size  # about ten passes an update
        device = choose_device(self.device, work)
        arguments = data, settings, device, work, self.verbose
        if callable(self.encoder):  # no key can tell whether a user's code has changed
            fitted = fit_graphair(*arguments)
        else:
            shared = check_memory(self.memory).cache(fit_graphair, ignore=["work", "verbose"])
            fitted = data.cache.get((settings, device), lambda: shared(*arguments))
        self.weights_, self.scaling_, self.history_ = deepcopy(fitted)
        if not self.scaling_["output_factor"].any():
            warnings.warn(
                "Graphair's embedding is the same for every node. Either X does not vary, or all "
                "that varies gives the group away, in which case a lower alpha keeps some of it.",
                stacklevel=2,
            )
        self.gaps_in_sample_ = self.alpha > 0 and data.has_groups
        self._n_features_out = len(self.scaling_["output_mean"])
        return self

    def _choose_n_roots(self, n_nodes: int) -> Any:
        """The number of random walks in a batch, or None for the whole graph."""
        if self.batch_size != "auto":
            return self.batch_size
        is_quick = self.objective == "guarded" and self.solver != "exact"
        most = _AUTO_WHOLE_GUARDED_NODES if is_quick else _AUTO_WHOLE_NODES
        return None if n_nodes <= most else _AUTO_ROOTS

    def _choose_solver(self, n_nodes: int) -> str:
        is_built_in = isinstance(self.encoder, str)
        if self.solver == "auto":
            return "exact" if is_built_in and n_nodes <= _AUTO_EXACT_NODES else "sampled"
        limit = _MAX_EXACT_NODES[self.encoder] if is_built_in else _MAX_EXACT_PYG_NODES
        if self.solver == "exact" and n_nodes > limit:
            raise ValueError(
                f"solver='exact' needs memory for all pairs of {n_nodes:,} nodes, and its limit "
                f"is {limit:,}. Use solver='sampled', or a batch_size."
            )
        return self.solver

    def _restored(self) -> AbstractContextManager[tuple[GraphairNetwork, torch.dtype]]:
        def build() -> GraphairNetwork:
            sizes = self.n_features_in_, self.hidden_size, self.n_groups_, self.code_size_
            network = GraphairNetwork(self.encoder, *sizes)
            has_projections = any(key.endswith(".projection") for key in self.weights_)
            if self.code_size_ is None and has_projections:  # a model file before format 6
                add_projections(network)
            return network

        return restored(build, self.weights_, self.seed_)

    def transform_graph(self, graph: Graph) -> Graph:
        fitted = copy(self)  # an edited version may be read after this one is fitted again
        key = "embedding", repr(self.encoder), joblib.hash((self.weights_, self.scaling_))
        return graph.derive(lambda data: data.cache.get(key, lambda: fitted._embed(data)))

    def _embed(self, data: GraphData) -> GraphData:
        with self._restored() as (network, dtype):
            reader = Reader(data, network.encoder.plan, self.scaling_, dtype=dtype)
            embedding = network.embed(reader.batch(np.arange(data.n_nodes)))
            if network.guard is not None:
                embedding = network.guard(reader.tensor(reader.features), embedding)
        X = (embedding.numpy() - self.scaling_["output_mean"]) * self.scaling_["output_factor"]
        X, names = X.astype(data.X.dtype, copy=False), self.get_feature_names_out()
        return replace(data, X=X, feature_names=names, is_embedding=True)

    def augment(self, G: Any) -> Graph:
        """The fair view of a graph: one draw from the augmenter, and always the same one.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            Any view of any graph with the features seen in ``fit``.

        Returns
        -------
        Graph
            The same nodes, which unpack to (X', A', s). A masked value is its column's mean, with
            wild values softened, or zero in wide sparse X. New edges come from a sample of the
            pairs, so A' is sparse.
        """
        return self.validate_graph(G, reset=False).derive(copy(self)._draw_view)

    def _draw_view(self, data: GraphData) -> GraphData:
        X, links, rng = data.X, data.links, np.random.default_rng(self.seed_)
        with self._restored() as (network, dtype), seeded(self.seed_), torch.no_grad():
            augmenter = network.augmenter
            reader = Reader(data, network.encoder.plan, self.scaling_, dtype=dtype)
            z = augmenter.encoder(reader.batch(np.arange(data.n_nodes)))
            if self.feature_masking:
                x = reader.tensor(reader.features)
                X = _masked(X, x, augmenter.draw_mask(z, x), reader.scaling)
            if self.edge_perturbation:
                pairs = SampledPairs(links, self.objective == "published", "cpu", rng)
                incoming = pairs.perturb(pairs.score(augmenter.for_edges(z))).to_scipy()
                links = data.with_edges(incoming.T).links
        return replace(data, X=X, links=links)


def _masked(X: Any, x: Any, mask: torch.Tensor, scaling: dict[str, np.ndarray]) -> Any:
    """X in its own units, under a mask that was drawn for its scaled version x."""
    if isinstance(x, SparseMatrix):
        return sparse.csr_array(X * SparseMatrix(x.pattern, mask).to_scipy(), dtype=X.dtype)
    return np.where(mask.numpy(), dense(X), (scaling["offset"] + scaling["mean"]).astype(X.dtype))
