"""Link prediction within a bound on the gaps between groups of pairs."""

import warnings
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.utils.validation import check_is_fitted

from .._base.tags import GraphTags
from .._graph import Graph, is_plain
from .._graph.categories import UNKNOWN
from .._graph.data import GraphData
from .._graph.pair_groups import LEVEL, PairGroups
from .._graph.pairs import NodePairs, PairData, as_cases, pair_keys
from .._models.running import one_thread
from .._rules.bounded import BoundedClassifier
from .._rules.by_fold import ByFold
from .._rules.by_group import FLOOR, RankScale, calibrate, rules_of_groups
from .._rules.evaluation import Trial
from .._rules.held_out import HeldOut
from .._rules.path import Choice
from .._tasks.classes import Classification
from .._tasks.folds import NO_FOLD, Fold, make_folds
from .._utils.params import NONE, SEED, Rules, check_values, integer, real
from .._utils.seeds import draw_seed, private_generator
from ..exceptions import OtherPopulationWarning
from .calibration import after_rule, calibrated, fit_calibration
from .embedding import encode, fit_coding
from .network import predict_logits
from .pair_features import PairFeatures
from .ranking import order_by_score, order_by_shares, shares_by_code, warn_of_missed_shares
from .recommending import best_pairs
from .training import train_networks
from .visible import all_edges, note_training, split_keys, visible_edges, were_seen_in_fit

_N_FOLDS = 3
_MAX_HELD_OUT = 300_000  # these pairs measure a gap to about half a point
_MORE_UNKNOWN = 0.2  # pairs with this much more of their groups unknown are of another population


class FairLinkClassifier(BoundedClassifier):
    """Predicts which pairs of nodes are linked, within a bound on the gaps, and recommends links.

    A small network scores each pair from its common neighbours and short paths, and from its ends'
    features after two rounds of message passing. It reads no groups, and no edge's weight or
    direction. A rule then gives each group of pairs a threshold, as far as the bound needs it.

    **Under a bound it decides by the pair's group**, such as within or between the nodes' groups,
    and so needs the groups to predict.

    Parameters
    ----------
    max_gap : float, default=0.02
        The bound on each gap of ``constraint``, between the groups of the pairs. At 1 there is
        none, which gives the plain model.
    constraint : {"both", "delta_sp", "delta_eo", "delta_odds"}, default="both"
        The gaps to bound. Where people link within their group and non-edges are uniform, the base
        rates differ widely, and both gaps together cost far more than either: see ``frontier_``.
    min_ratio, selection_rate, costs, scoring
        As for :class:`FairGNNClassifierCV`.
    drop_bias : float in [0, 0.5], default=None
        FairDrop (Spinelli et al. 2021). Each network trains on a sample of the edges, which keeps
        one between groups with the chance ``0.5 + drop_bias``, and one within a group with
        ``0.5 - drop_bias``. None keeps all. With ``max_gap=1`` it needs no groups to predict.
    n_updates : int, default=600
        The gradient steps of each of three networks, whose logits are averaged.
    random_state : int, RandomState or None, default=None
        Fixes the fit.

    Attributes
    ----------
    verdict_, gaps_, gap_met_, labels_needed_, small_groups_, frontier_, rule_path_, description_
        As for :class:`FairGNNClassifierCV`, about new pairs that are sampled as those of the fit.
    level_ : str
        The ``level`` of the fitted pairs, whose groups the bound is about.
    groups_, thresholds_ : ndarray
        The groups of pairs, and the calibrated probability above which each is taken for a link.
    default_threshold_ : float
        The threshold for a pair whose group is unknown, or is not in ``groups_``.

    Examples
    --------
    >>> from sklearn.neighbors import kneighbors_graph
    >>> from skfairgraph import FairLinkClassifier, Graph, NodePairs
    >>> from skfairgraph.datasets import make_biased_graph
    >>> X, _, s = make_biased_graph(random_state=0)[0]
    >>> G = Graph(X, kneighbors_graph(X, 5), s)
    >>> P, y = NodePairs.sample(G, random_state=0)
    >>> model = FairLinkClassifier(max_gap=0.1, constraint="delta_sp", random_state=0)
    >>> model.fit(P[2000:], y[2000:]).verdict_
    'met'
    >>> model.predict(P[:2000]).shape, model.recommend(G[:3], k=10).shape
    ((2000,), (30, 3))
    """

    parameter_rules: ClassVar[Rules] = {
        "drop_bias": real(0, 0.5) | NONE,
        "n_updates": integer(1),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        max_gap: float = 0.02,
        constraint: str = "both",
        min_ratio: float | None = None,
        selection_rate: float | None = None,
        costs: Any = None,
        scoring: str = "accuracy",
        drop_bias: float | None = None,
        n_updates: int = 600,
        random_state: Any = None,
    ) -> None:
        self.max_gap = max_gap
        self.constraint = constraint
        self.min_ratio = min_ratio
        self.selection_rate = selection_rate
        self.costs = costs
        self.scoring = scoring
        self.drop_bias = drop_bias
        self.n_updates = n_updates
        self.random_state = random_state

    def needs_groups(self) -> bool:
        return self.max_gap < 1 or self.min_ratio is not None or self.drop_bias is not None

    def validate_graph(self, G: Any, *, reset: bool) -> Graph:
        """Check the pairs G and their graph, and return the pairs as the nodes of a Graph."""
        if not isinstance(G, NodePairs):
            raise TypeError(
                f"FairLinkClassifier takes NodePairs, and was given a {type(G).__name__}. Make "
                "them with NodePairs.sample(G) or NodePairs(G, pairs)."
            )
        super().validate_graph(G.graph.whole, reset=reset)
        return as_cases(G)

    # Fitting

    def fit(self, G: NodePairs, y: Any, *, sample_weight: Any = None) -> Self:
        """Train the networks on folds of the pairs, and set the rule on their held-out scores.

        Parameters
        ----------
        G : NodePairs
            The training pairs, as a view ``P[train]``. No edge among P's other pairs is seen.
        y : array-like of shape (n_pairs,)
            1 for a link and 0 for none. A pair with NaN is held out.
        sample_weight : array-like of shape (n_pairs,), default=None
            Weights in training and calibration. The gaps count every pair once.

        Returns
        -------
        self
        """
        view, self.seed_ = self.validate_graph(G, reset=True), draw_seed(self.random_state)
        task = self._read_task(view, y, sample_weight, None, None)
        if self.classes_.tolist() not in ([0, 1], [-1, 1]):
            raise ValueError(
                f"y must be 1 for a link and 0 for none. It has {self.classes_.tolist()!r:.80}."
            )
        folds, data, ends = self._make_folds(task, view, None), G.graph.data, _pairs_of(task).ends
        self.training_ = note_training(G, ends[task.train.rows])
        with one_thread():
            self.coding_ = fit_coding(data.X, self.seed_)
            features = self._features(data, visible_edges(G, self.training_))
            rng = private_generator(self.seed_ + 1)
            self.networks_ = train_networks(
                data, features, ends, folds, rng, drop_bias=self.drop_bias, n_updates=self.n_updates
            )
        self.calibration_ = np.empty(0)  # the first held-out scores set it
        self._set_rule(task, self._note_folds(task, view, None, folds))
        return self

    def with_rule(
        self, G: NodePairs, y: Any, *, sample_weight: Any = None, **parameters: Any
    ) -> Self:
        """A copy with another bound, rate or cost, and its verdict. No network is trained again.

        Parameters
        ----------
        G, y, sample_weight
            Either the arguments of ``fit`` again, or pairs that it had no labels of. The bound is
            then about the groups at their ``level``.
        **parameters
            New values of ``max_gap``, ``constraint``, ``min_ratio``, ``selection_rate``, ``costs``
            or ``scoring``.

        Returns
        -------
        FairLinkClassifier
        """
        view = self.validate_graph(G, reset=False)
        is_new = view.data.origin.digest != self.fingerprint_["graph"]
        if is_new and np.isin(pair_keys(G.ends), split_keys(G, self.training_)[0]).any():
            raise ValueError(
                "with_rule was given some pairs that the model trained on. Pass the arguments of "
                "fit again, or else only pairs that fit had no labels of."
            )
        return super().with_rule(G, y, sample_weight=sample_weight, **parameters)

    def _make_folds(self, task: Classification, view: Graph, groups: Any) -> list[Fold]:
        return make_folds(task, view, _N_FOLDS, groups, self.seed_)

    def _features(self, data: GraphData, edges: np.ndarray) -> PairFeatures:
        return PairFeatures(encode(data.X, self.coding_), edges)

    # The rule

    def _predict_by_fold(
        self, task: Classification, held_out: HeldOut
    ) -> tuple[HeldOut, list[ByFold]]:
        """Calibrated logits, for a sample of the pairs where there are very many."""
        sample = private_generator().permutation(len(held_out.nodes))[:_MAX_HELD_OUT]
        held_out, pairs = held_out[np.sort(sample)], _pairs_of(task)
        features = self._features(pairs.graph.data, visible_edges(pairs, self.training_))
        logits = predict_logits(self.networks_, features, pairs.ends[held_out.nodes.rows])
        raw = ByFold(np.vstack([logits, logits.mean(axis=0)])[..., None], held_out.folds)
        if not len(self.calibration_):
            self.calibration_ = fit_calibration(raw.held_out()[:, 0], held_out.nodes)
        return held_out, [raw._replace(values=calibrated(raw.values, self.calibration_))]

    def _fit_rule(
        self, task: Classification, held_out: HeldOut, predictions: list[np.ndarray], fold: int
    ) -> tuple[Trial, Choice | None]:
        nodes, groups, raw = held_out.nodes, task.observed.groups, expit(predictions[0][:, 0])
        self.fold_, self.level_ = fold, _pairs_of(task).level
        self.groups_ = np.empty(0, object) if groups is None else groups.names
        codes = task.groups_of(nodes.rows)
        self.unknown_share_ = float(np.mean(codes == UNKNOWN))
        rules = rules_of_groups(codes, len(self.groups_))
        membership = rules.T.take(codes, axis=1)
        both = np.column_stack([1 - raw, raw])
        probabilities, scale = calibrate(both, membership, nodes)
        gains = self._goal(task).class_gains(probabilities)
        # The path starts from one threshold for all, so that the plain model is blind to groups.
        rank_scale = RankScale(raw, scale, (both * gains).argmax(axis=1).mean())
        arrays = np.outer([0, 1], rank_scale.scores)[None], membership, probabilities
        rule, plain, choice = self._choose(task, held_out, *arrays, is_calibrated=True)
        cuts = rule.shifts @ [1, -1]
        # Equal cuts must stay exactly equal, or rounding would make the model need the groups.
        cuts = rules @ cuts if np.ptp(cuts) else np.full(len(rules), cuts[0])
        thresholds = rank_scale.thresholds(cuts).clip(FLOOR, 1 - FLOOR)
        self.thresholds_, self.default_threshold_ = thresholds[:-1], float(thresholds[-1])
        return plain, choice

    def _note_verdict(self, task: Classification, held_out: HeldOut, choice: Choice | None) -> None:
        super()._note_verdict(task, held_out, choice)
        self.gaps_in_sample_ = False  # unlike a graph's other nodes, other pairs set no rule

    def _decide(self, predictions: list[np.ndarray], graph: Graph) -> np.ndarray:
        cuts = self._cuts[graph.data.groups_of(graph.nodes)]
        return (predictions[0][:, 0] > cuts).astype(np.intp)

    @property
    def _cuts(self) -> np.ndarray:
        """The thresholds as logits, with the default one last."""
        return logit(np.append(self.thresholds_, self.default_threshold_))

    @property
    def _decides_by_group(self) -> bool:
        return bool(np.ptp(self._cuts))

    @property
    def description_(self) -> str:
        parts = [
            "The scores come from a network on each pair's common neighbours and short paths, and "
            "on its two people's columns and their neighbours'."
        ]
        if self.drop_bias is not None:
            parts.append("It was trained on a sample of the links, drawn by FairDrop.")
        if self._decides_by_group:
            parts.append(
                "It decides by the pair's group: each has a threshold of its own, so the bound "
                "covers only pairs in which both people's groups are known."
            )
        return self._describe(parts)

    # Predicting

    def _logits(self, features: PairFeatures, data: GraphData, ends: np.ndarray) -> np.ndarray:
        """The logits after the rule, so that a pair is predicted to be a link above zero."""
        logits = predict_logits(self.networks_, features, ends)
        logits = logits.mean(axis=0) if self.fold_ == NO_FOLD else logits[self.fold_]
        cuts = self._cuts[self._codes(data, ends)]
        return after_rule(calibrated(logits, self.calibration_), cuts)

    def _codes(self, data: GraphData, ends: np.ndarray) -> np.ndarray:
        """The position of each pair's group in ``groups_``, or -1."""
        if not self._decides_by_group:
            return np.full(len(ends), UNKNOWN)
        groups = _pair_groups(data, self.level_, "This model's rule").of(ends)
        return np.append(pd.Index(self.groups_).get_indexer(groups.names), UNKNOWN)[groups.codes]

    def _check_population(self, data: GraphData, ends: np.ndarray) -> None:
        share = np.mean(self._codes(data, ends) == UNKNOWN)
        usual = self.unknown_share_ + len(ends) ** -0.5  # a few may all be unknown by chance
        if self._decides_by_group and share > usual + _MORE_UNKNOWN:
            warnings.warn(
                f"{share:.0%} of these pairs have no group that the rule knows, and get the common "
                "threshold. The bound does not hold for them.",
                OtherPopulationWarning,
                stacklevel=4,
            )

    def _logits_of_pairs(self, P: NodePairs) -> tuple[np.ndarray, np.ndarray]:
        """The logits, and the edges that were seen."""
        view = self.validate_graph(P, reset=False)
        data, edges = P.graph.data, visible_edges(P, self.training_)
        assert isinstance(view.data, PairData)
        ends = view.data.pairs.ends
        self._check_population(data, ends)
        if were_seen_in_fit(P, self.training_):
            warnings.warn(
                "Some of these pairs are edges of the graph that the model was fitted on, so they "
                "are not held out. Put the training and the held-out pairs in one NodePairs, and "
                "fit on P[train].",
                stacklevel=3,
            )
        return self._logits(self._features(data, edges), data, ends)[view.nodes], edges

    def predict_proba(self, G: NodePairs) -> np.ndarray:
        """The probabilities of no link and of a link, after the rule.

        Those near a group's threshold are moved so that it lies at a half. Without a bound they are
        calibrated, for pairs that are sampled as those of the fit were.

        Parameters
        ----------
        G : NodePairs
            Any pairs of any graph with the features seen in ``fit``. The edges among the pairs of
            ``G.whole`` are hidden from the model, except those that it was trained on. Where new
            pairs hold over half of the graph's edges, only as large a share is hidden as in
            ``fit``. A pair's own edge never counts toward its score.

        Returns
        -------
        ndarray of shape (n_pairs, 2)
        """
        logits, _ = self._logits_of_pairs(G)
        return expit(np.column_stack([-logits, logits]))

    def rank(self, P: NodePairs, *, shares: Any = None) -> np.ndarray:
        """The positions of the pairs in order, so that ``P[order]`` has the likeliest link first.

        Parameters
        ----------
        P : NodePairs
            As for :meth:`predict_proba`.
        shares : dict, pandas.Series or "edges", default=None
            The share of each group of ``P.s`` that every prefix keeps, as nearly as it can (Mattos
            et al. 2026). ``"edges"`` is the shares among the edges that are seen. A pair of unknown
            group keeps the place that its score gives it.

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        logits, edges = self._logits_of_pairs(P)
        one_list = np.zeros(len(P), int)
        if shares is None:
            return order_by_score(one_list, logits)
        groups = _pair_groups(P.graph.data, P.level, "Ranking by shares")
        targets = shares_by_code(shares, groups, edges)
        return order_by_shares(one_list, logits, groups.of(P.ends).codes, targets)

    def recommend(
        self, G: Any, k: int = 10, *, shares: Any = None, level: str | None = None
    ) -> pd.DataFrame:
        """For each selected node, the k likeliest of all nodes that it has no link to.

        It sees every edge, and scores only some candidates for each node.

        Parameters
        ----------
        G : Graph or (X, A, s) tuple
            A view of the nodes to recommend for, in any graph with the features seen in ``fit``.
        k : int, default=10
            The length of each list. It is shorter only where there are no more nodes.
        shares : dict, pandas.Series or "edges", default=None
            As for :meth:`rank`, within each node's list. Groups that a node's pairs cannot have
            are passed over. By subgroup, ``"edges"`` is the mix of its own group's links.
        level : {"mixed", "subgroup"}, default=None
            The level of the groups in ``shares``. By default it is that of the fit.

        Returns
        -------
        pandas.DataFrame
            The ``source`` and the ``target`` by ``node_ids``, and the ``score``, which is as for
            :meth:`predict_proba`. Each node's rows come together, in order.
        """
        check_is_fitted(self)
        rules = {"k": integer(1), "level": LEVEL | NONE}
        check_values("recommend", rules, {"k": k, "level": level})
        if is_plain(G):
            raise TypeError(
                "recommend takes a view of a Graph, such as G[[0, 1]] by position, or "
                "G[np.isin(G.node_ids, ids)] by id."
            )
        graph = super().validate_graph(G, reset=False).observed
        data, edges = graph.data, all_edges(graph.data)
        groups = targets = None
        if shares is not None:
            groups = _pair_groups(data, level or self.level_, "Recommending by shares")
            targets = shares_by_code(shares, groups, edges, by_node=True)
        elif self._decides_by_group:  # the rule may lift pairs that few candidates would be
            groups = _pair_groups(data, "mixed", "This model's rule")
        features, nodes = self._features(data, edges), pd.unique(graph.nodes)
        pairs, logits = best_pairs(
            features, nodes, partial(self._logits, features, data), k, groups, targets
        )
        if groups is not None and targets is not None:
            warn_of_missed_shares(groups, pairs, targets, k)
        sources, partners = graph.whole.node_ids[pairs.T]
        return pd.DataFrame({"source": sources, "target": partners, "score": expit(logits)})

    def __sklearn_tags__(self) -> GraphTags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = tags.input_tags.sparse = False
        tags.classifier_tags.multi_class = False
        return tags


def _pairs_of(task: Classification) -> NodePairs:
    """The pairs that the task's nodes stand for."""
    assert isinstance(task.observed, PairData)
    return task.observed.pairs


def _pair_groups(data: GraphData, level: str, user: str) -> PairGroups:
    if data.groups is None:
        raise ValueError(f"{user} goes by the groups, and the graph has none. Pass Graph(X, A, s).")
    return PairGroups(data.groups, level)
