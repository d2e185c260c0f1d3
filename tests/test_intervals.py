"""Intervals on linked nodes, against the truth of many random graphs."""

import numpy as np
import pytest
from linked_graphs import DEPENDENT, INDEPENDENT, UNSEEN, blocks, similar_rows
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from skfairgraph import FairThresholdClassifier, Graph, GraphLinearClassifier
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import Audit, audit
from skfairgraph.metrics._ties import Ties


def audits(make, n_graphs):
    """For each graph, its audit without the links and with them."""
    rng = np.random.default_rng(1)
    for _ in range(n_graphs):
        G, y, decisions = make(rng)
        yield [
            Audit.from_predictions(y, decisions, sensitive_features=G.s, graph=each)
            for each in (None, G)
        ]


@pytest.mark.parametrize(
    "kind",
    [
        "Blocks of 10 to 200",
        "Blocks of 40, too blurred to find",
        "Overlapping clubs",
        "A small world",
        "Twenty hubs",
        "A cubic lattice",
    ],
)
def test_the_true_gap_ratio_and_rate_are_covered(kind):
    def covers(result):
        rates = result.by_group.loc[0]
        return [
            *(result.gaps.low[:2] == 0),
            result.ratios.high.item() == 1,
            rates.selection_rate_low < 0.5 < rates.selection_rate_high,
        ]

    results = [[*map(covers, pair)] for pair in audits({**DEPENDENT, **UNSEEN}[kind], 80)]
    ignoring_links, coverage = np.mean(results, axis=0)
    assert ignoring_links[0] < 0.7
    assert coverage.min() >= 0.875  # three standard errors below 95 %


@pytest.mark.parametrize("kind", ["Random links", "Homophily", "Blocks", "A plane", "Hubs"])
def test_independent_nodes_are_at_most_a_quarter_wider(kind):
    widths = [
        (linked.gaps.high - linked.gaps.value) / (plain.gaps.high - plain.gaps.value)
        for plain, linked in audits(INDEPENDENT[kind], 40)
    ]
    assert np.min(widths) > 1 - 1e-9
    assert np.mean(widths, axis=0).max() <= 1.25


def test_communities_are_found_where_there_are_some():
    rng, planted = np.random.default_rng(0), np.arange(2000) // 100
    found = Ties.of(blocks(rng, sizes=(100, 100), leak=1)[0].data).communities
    assert max(adjusted_rand_score(planted, each.labels) for each in found) > 0.95
    for degree in (4, 20):
        assert not Ties.of(
            make_biased_graph(5000, degree=degree, random_state=0)[0].data
        ).communities


def test_links_by_similarity_tie_nothing_but_households_that_are_alike_do():
    rng = np.random.default_rng(0)
    G, y, _ = similar_rows(rng)
    model = GraphLinearClassifier(hops=0).fit(G, y)
    plain = Audit.from_predictions(y, model.predict(G), sensitive_features=G.s)
    assert audit(model, G, y).gaps.equals(plain.gaps)
    X = 10 * rng.normal(size=(200, 6)).repeat(10, axis=0) + rng.normal(size=(2000, 6))
    households = sparse.kron(sparse.eye_array(200), np.ones((10, 10)))
    assert Ties.of(Graph(X, households).data).max_design_effect == np.inf


def test_stated_groups_and_repeated_nodes_count_once():
    G, y = make_biased_graph(400, degree=0, random_state=0)
    model, rows = GraphLinearClassifier().fit(G, y), np.arange(400).repeat(9)
    copies = Graph(G[rows].X, None, G.s[rows])
    once, repeated, grouped = (
        audit(model, G, y),
        audit(model, G[rows], y[rows]),
        Audit.from_predictions(
            y[rows], model.predict(G[rows]), sensitive_features=copies.s, groups=rows
        ),
    )
    for result in (repeated, grouped):
        assert result.gaps.high.tolist() == pytest.approx(once.gaps.high.tolist(), abs=0.01)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_verdict_allows_for_large_sparse_communities():
    rng, shape = np.random.default_rng(0), {"sizes": (200, 400), "n_links": 3, "leak": 0.5}
    fresh = blocks(rng, 150_000, **shape)[0]
    model, errors = FairThresholdClassifier(GraphLinearClassifier(), constraint="delta_sp"), []
    for _ in range(12):
        model.fit(*blocks(rng, 6000, **shape)[:2])
        rates = np.bincount(fresh.s, model.predict(fresh)) / np.bincount(fresh.s)
        errors.append(np.ptp(rates) > model.gaps_.high.item())
    assert not any(errors)
