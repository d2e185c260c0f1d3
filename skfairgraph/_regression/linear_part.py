"""Ridge on a node's columns and its neighbours' averages, with the gaps in its means narrowed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .._graph.aggregation import aggregate, neighbourhood
from .._graph.categories import UNKNOWN
from .._graph.data import GraphData
from .._tasks.base import Nodes
from .._tasks.numbers import Regression
from ..nn._scaling import Scaling, is_centred, scale, scaling_of, widened
from .ridge import Ridge, blend, fit_ridge

# The time of a fit grows with the cube of its columns, so more are replaced by as many of their
# principal components. Its rows are sampled down to 128 MiB.
_MAX_COLUMNS, _MAX_CELLS = 512, 2**24
_FADING = 0.5  # one candidate trusts each hop this much less than the one before
# Long tails are a risk on new nodes, so they must cut the error by a hundredth.
_CLEARLY_LESS = 0.99
_MOST_STANDARD_ERRORS = 2  # by which the guessed groups may move the gap that the known ones show
# By luck, n nodes make g groups look predictable with an R² of up to about (4 + 2 g) / n.
_LUCK, _LUCK_A_GROUP = 4, 2


def linear_output(
    data: GraphData, scaling: Scaling, coefficients: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """The output for these nodes. ``coefficients`` has a row for each hop, from 0."""
    by_hop = enumerate(coefficients[:, :, None])
    return np.hstack([_averages(data, scaling, rows, *each) for each in by_hop]).sum(axis=1)


def _averages(
    data: GraphData, scaling: Scaling, rows: np.ndarray, n_hops: int, basis: np.ndarray | None
) -> np.ndarray:
    """The scaled features times ``basis``, averaged. That order never fills in a sparse X."""
    hops, sources = neighbourhood(data.links, "mean", rows, n_hops)
    X = scale(data.X[sources], scaling)
    return np.asarray(aggregate([hop.matrix for hop in hops], X if basis is None else X @ basis))


@dataclass(frozen=True, eq=False)
class Residuals(Regression):
    """A task whose labels are what a linear part leaves of those of its own task."""

    linear: "LinearPart"


class LinearPart:
    """Fits the linear part of a regressor, on the graph of one task.

    ``closing`` is the share of the gaps between the groups' means to remove. Under squared error
    the cheapest way is to subtract multiples of each group's indicator, as the same columns
    predict it. The multiples are set on predictions for nodes that were left out, so that the gaps
    close on new nodes and not only on these.
    """

    def __init__(self, task: Regression, hops: int, closing: float, seed: int) -> None:
        self.task, self.hops, self.closing = task, hops, closing
        self.rng, data = np.random.default_rng(seed), task.observed
        self.scaling, n_columns = scaling_of(data), data.X.shape[1]
        self.basis = None  # the principal axes, where they replace the columns
        if n_columns > _MAX_COLUMNS or not is_centred(self.scaling):
            sample = scale(data.X[self._sample(data.n_nodes, _MAX_COLUMNS)], self.scaling)
            self.basis = randomized_svd(sample, _MAX_COLUMNS, n_iter=2, random_state=0)[2].T
            n_columns = self.basis.shape[1]
        self.width = (hops + 1) * n_columns
        if self.basis is None and task.edited is data:
            self._choose_scaling()
        self.group_r2 = 0.0  # how well the columns predict the groups
        if closing:
            self._fit_groups()

    def fit(
        self, nodes: Nodes, rest: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> tuple[np.ndarray, float]:
        """The coefficients and the intercept. ``rest`` gives what is added to them, by rows."""
        nodes, data = self._sampled(nodes), self.task.edited
        X = self._columns(data, nodes.rows, self._scaling_of(data))
        targets = nodes.labels - (rest(nodes.rows) if rest else 0)
        ridge = self._best_ridge(X, targets[:, None], nodes.weights)
        coefficients, intercept = ridge.coefficients[:, 0], ridge.intercepts[0]
        if self.closing:
            # How far each training node's prediction is from that of a fit without it.
            overfit = np.zeros(self.task.observed.n_nodes)
            overfit[nodes.rows] = X @ coefficients + intercept - ridge.left_out[:, 0]
            predicted = self.group_inputs @ coefficients - overfit[self.group_rows]
            multiples = self._multiples(predicted + (rest(self.group_rows) if rest else 0))
            shift = self.group_model.coefficients @ multiples
            coefficients = coefficients - shift
            intercept += np.average(X @ shift, weights=nodes.weights)
        by_hop = coefficients.reshape(self.hops + 1, -1)
        return by_hop if self.basis is None else by_hop @ self.basis.T, float(intercept)

    def residuals(self) -> Residuals:
        """The task of predicting what a fit to the training nodes leaves."""
        task = self.task
        coefficients, intercept = self.fit(task.train)

        def with_residuals(nodes: Nodes, data: GraphData) -> Nodes:
            output = linear_output(data, self._scaling_of(data), coefficients, nodes.rows)
            return replace(nodes, labels=nodes.labels - output - intercept)

        train = with_residuals(task.train, task.edited)
        validation = with_residuals(task.validation, task.observed)
        return Residuals(**{**vars(task), "train": train, "validation": validation}, linear=self)

    def _scaling_of(self, data: GraphData) -> Scaling:
        # An edit can move a column's mean far, so each version is scaled by its own.
        return self.scaling if data is self.task.observed else scaling_of(data)

    def _choose_scaling(self) -> None:
        """Keep the long tails of the columns, if the labels follow them there."""
        data, nodes = self.task.observed, self._sampled(self.task.all_labelled())
        candidates, errors = [self.scaling, widened(self.scaling, data.X[nodes.rows])], []
        for scaling in candidates:
            X = self._columns(data, nodes.rows, scaling)
            errors.append(fit_ridge(X, nodes.labels[:, None], nodes.weights).error)
        self.scaling = candidates[int(errors[1] < _CLEARLY_LESS * errors[0])]

    def _sampled(self, nodes: Nodes) -> Nodes:
        """The nodes without their repeats, and as many of them as fit the limit on memory."""
        nodes = _without_repeats(nodes)
        return nodes[self._sample(len(nodes), self.width)]

    def _fit_groups(self) -> None:
        """Predict the groups. That needs no labels, so it learns from all nodes of known group."""
        data = self.task.observed
        codes = data.groups_of(np.arange(data.n_nodes))
        known, unknown = (
            rows[self._sample(len(rows), self.width + data.n_groups)]
            for rows in (np.flatnonzero(codes != UNKNOWN), np.flatnonzero(codes == UNKNOWN))
        )
        self.group_rows = np.concatenate([known, unknown])
        self.group_inputs = self._columns(data, self.group_rows, self.scaling)
        is_member = codes[known, None] == np.unique(codes[known])
        shares = is_member.mean(axis=0)
        # At this scale, every group's gap has the same noise.
        self.indicators = (is_member - shares) / np.sqrt(shares)
        of_known, of_unknown = np.split(self.group_inputs, [len(known)])
        self.group_model = ridge = self._best_ridge(of_known, self.indicators, np.ones(len(known)))
        self.group_r2 = float(1 - ridge.error / np.mean(self.indicators**2))
        self.guesses = np.vstack(
            [ridge.left_out, of_unknown @ ridge.coefficients + ridge.intercepts]
        )

    def _gaps(self, values: np.ndarray) -> np.ndarray:
        """The covariance of each group's indicator with each column of values.

        The values are those of ``group_rows``. The covariance is taken with the guessed groups on
        all of them, and corrected by the guesses' errors on those of known group. That has less
        noise than the known nodes alone. The others may be a different kind of people, so it is
        kept within that noise of what the known nodes show.
        """
        centred, n_known = values - values.mean(axis=0), len(self.indicators)
        errors = self.indicators - self.guesses[:n_known]
        errors -= errors.mean(axis=0)
        of_all = self.guesses.T @ centred / len(values) + errors.T @ centred[:n_known] / n_known
        of_known = self.indicators.T @ centred[:n_known] / n_known
        noise = _MOST_STANDARD_ERRORS * centred[:n_known].std(axis=0) / np.sqrt(n_known)
        return of_all.clip(of_known - noise, of_known + noise)

    def _multiples(self, predicted: np.ndarray) -> np.ndarray:
        """How much of each group's guessed indicator to take off these predictions."""
        n_nodes, n_groups = self.indicators.shape
        gaps, effects = self._gaps(predicted), self._gaps(self.guesses)
        # Closing a gap that is only luck would cost accuracy, and help no new node.
        luck = (_LUCK + _LUCK_A_GROUP * n_groups) / n_nodes
        damped = effects.T @ effects + luck**2 * np.eye(n_groups)
        return self.closing * np.linalg.solve(damped, effects.T @ gaps)

    def _best_ridge(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Ridge:
        """A blend of a few ways to weigh the hops: up to each of them alone, or fading."""
        hop_of = np.arange(self.width) * (self.hops + 1) // self.width
        units = np.array([X[:, hop_of == hop].std(axis=0).mean() for hop in range(self.hops + 1)])
        # These factors give the columns of every hop the same mean spread.
        even = (1 / np.where(units > 0, units, np.inf))[hop_of]
        candidates = [even * (hop_of <= last) for last in range(self.hops + 1)]
        if self.hops:
            candidates.append(even * _FADING**hop_of)
        fits = []
        for factors in candidates:
            ridge = fit_ridge(X * factors, targets, weights)
            fits.append(ridge._replace(coefficients=ridge.coefficients * factors[:, None]))
        return blend(fits)

    def _columns(self, data: GraphData, rows: np.ndarray, scaling: Scaling) -> np.ndarray:
        """The ridge's input: these nodes' own columns, and then their averages over each hop."""
        hops = range(self.hops + 1)
        blocks = [_averages(data, scaling, rows, hop, self.basis) for hop in hops]
        return np.hstack(blocks, dtype=float)

    def _sample(self, n_rows: int, width: int) -> np.ndarray:
        return np.sort(self.rng.permutation(n_rows)[: _MAX_CELLS // width])


def _without_repeats(nodes: Nodes) -> Nodes:
    """A node that a view repeats is one row, since a copy would give a left-out label away."""
    rows, places = np.unique(nodes.rows, return_inverse=True)
    weights = np.bincount(places, nodes.weights)
    return Nodes(rows, np.bincount(places, nodes.weights * nodes.labels) / weights, weights)
