import json
import pickle
from copy import deepcopy
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict

from skfairgraph import FairLinkClassifier, Graph, NodePairs
from skfairgraph._cli import main
from skfairgraph._graph.pairs import edges_of
from skfairgraph._links import candidates, paths
from skfairgraph._links.pair_features import PairFeatures
from skfairgraph._links.visible import visible_edges
from skfairgraph.exceptions import NoGroupsWarning, OtherPopulationWarning
from skfairgraph.metrics import audit, best_within, delta_sp, fairness_scores, ndkl

TEST, TRAIN = slice(1600), slice(1600, None)


def friends(n_nodes, seed=0):
    """People link to those who are near, and more so within their group."""
    rng = np.random.default_rng(seed)
    places, s = rng.random((n_nodes, 2)), rng.integers(2, size=n_nodes)
    odds = np.exp(-cdist(places, places) / 0.07 + 1.2 * (s[:, None] == s))
    A = np.triu(rng.random(odds.shape) < 14 * n_nodes * odds / odds.sum(), 1)
    X = np.column_stack([10 * places, 2 * s]) + rng.normal(size=(n_nodes, 3))
    return Graph(X, A, np.array(["a", "b"])[s])


G = friends(600)
P, y = NodePairs.sample(G, random_state=0)


def quick(**parameters):
    usual = {"max_gap": 1, "constraint": "delta_sp", "n_updates": 60, "random_state": 0}
    return FairLinkClassifier(**usual | parameters)


@cache
def fitted(**parameters):
    return quick(**parameters).fit(P[TRAIN], y[TRAIN])


def scores(model, pairs):
    return model.predict_proba(pairs)[:, 1]


def with_edges(graph, edges):
    return graph.derive(lambda data: data.with_edges(edges))


def ends(graph, table):
    return NodePairs(graph, table[["source", "target"]])


# What describes a pair


def test_common_neighbours_and_paths_agree_with_networkx():
    graph = nx.karate_club_graph()
    A, pairs = (
        Graph(G.X[:34], list(graph.edges)).A,
        np.array([*graph.edges, *nx.non_edges(graph)][::3]),
    )
    columns, is_edge = paths.path_columns(A, pairs)
    expected = [
        [
            min(len({*graph[u]} - {v}), len({*graph[v]} - {u})),
            len(nx.common_neighbors(graph, u, v)),
            next(nx.adamic_adar_index(graph, [(u, v)]))[2],
            sum(len(each) == 4 for each in nx.all_simple_paths(graph, u, v, 3)),
        ]
        for u, v in pairs.tolist()
    ]
    assert_allclose(np.expm1(columns[:, [0, 2, 3, 4]]), expected, rtol=1e-5)
    assert is_edge.tolist() == [graph.has_edge(*each) for each in pairs]


def test_an_edge_has_the_row_that_it_would_have_if_it_were_held_out():
    """Also at a leaf, at a hub, and at a node that is a hub only with that edge."""
    hub, nearly = np.arange(3, 590), np.arange(3, 3 + paths.HUB_DEGREE)
    stars = [(0, each) for each in hub] + [(1, each) for each in [0, *nearly]]
    A = G[np.arange(600)].A.tolil()
    A[:3], A[:, :3] = 0, 0
    edges = edges_of(Graph(G.X, [*edges_of(A.tocsr()), *stars, (2, 5)]).A)
    codes = G.X.astype(np.float32)
    places = [0, 1, len(hub) + 1, len(stars), len(stars) + 1, len(edges) - 1]
    for place, row in zip(places, PairFeatures(codes, edges).table(edges[places]), strict=True):
        without = PairFeatures(codes, np.delete(edges, place, axis=0))
        (held_out,) = without.table(edges[[place], ::-1])
        assert_array_equal(row[: paths.N_PATH_COLUMNS], held_out[: paths.N_PATH_COLUMNS])
        assert_allclose(row, held_out, atol=1e-4)


def test_the_nearest_embeddings_are_mostly_found_without_comparing_all():
    codes = np.random.default_rng(0).normal(size=(5000, 4)).astype(np.float32)
    found = candidates.nearest_embeddings(codes, np.arange(100), 10)
    exact = cdist(codes[:100], codes).argsort(axis=1)[:, :10]
    assert np.mean([np.isin(*each).mean() for each in zip(found, exact, strict=True)]) > 0.8


# No leak


def test_on_a_random_graph_nothing_is_found_and_nothing_is_claimed():
    A = nx.to_scipy_sparse_array(nx.gnm_random_graph(600, 4000, seed=0))
    pairs, labels = NodePairs.sample(Graph(G.X, A, G.s), random_state=0)
    model = quick(n_updates=300).fit(pairs[::2], labels[::2])
    assert roc_auc_score(labels[1::2], scores(model, pairs[1::2])) == pytest.approx(0.5, abs=0.025)
    # The folds share their edges. Over random graphs, that gives 0.515 with a deviation of 0.013.
    assert model.frontier_["roc_auc"][0] == pytest.approx(0.515, abs=0.03)


@pytest.mark.parametrize("parameters", [{"max_gap": 0.1}, {"drop_bias": 0.2}], ids=str)
def test_whether_held_out_pairs_are_edges_changes_nothing(parameters):
    flipped = np.concatenate([1 - y[TEST], y[TRAIN]])
    others = NodePairs(with_edges(G, P.pairs[flipped == 1]), P.pairs)
    first, second = fitted(**parameters), quick(**parameters).fit(others[TRAIN], y[TRAIN])
    assert pickle.dumps(first.networks_) == pickle.dumps(second.networks_)
    for model in (first, second):
        assert_array_equal(scores(model, others[TEST]), scores(first, P[TEST]))
    # Held-out pairs hide each other too where they come by themselves.
    assert_array_equal(scores(first, NodePairs(G, P.pairs[TEST])), scores(first, P[TEST]))


def test_a_search_sees_neither_its_own_folds_nor_the_outer_ones():
    inner = [(np.arange(1000, len(y) - 1600), np.arange(1000))]
    flipped = np.concatenate([1 - y[:2600], y[2600:]])
    results = []
    for pairs in (P, NodePairs(with_edges(G, P.pairs[flipped == 1]), P.pairs)):
        search = GridSearchCV(
            quick(n_updates=20), {"max_gap": [1, 0.1]}, scoring=fairness_scores, cv=inner
        )
        search.set_params(refit=best_within(1)).fit(pairs[TRAIN], y[TRAIN])
        results.append(
            [search.cv_results_[f"mean_test_{each}"] for each in ("roc_auc", "tradeoff")]
        )
    assert_array_equal(*results)
    with sklearn.config_context(enable_metadata_routing=True):
        assert np.mean(cross_val_predict(quick(n_updates=20), P, y, cv=2) == y) > 0.75


def test_training_pairs_score_as_held_out_ones_do():
    trained, held_out = (scores(fitted(), P[part])[y[part] == 1] for part in (TRAIN, TEST))
    assert trained.mean() == pytest.approx(held_out.mean(), abs=0.02)
    assert scores(fitted(), P[TEST]).mean() == pytest.approx(y[TEST].mean(), abs=0.02)


def test_any_part_of_another_graphs_sample_scores_as_all_of_it():
    other, _ = NodePairs.sample(friends(600, seed=1), random_state=0)
    expected = scores(fitted(), other)
    for part in (slice(100), slice(1, None), other.s == "within"):
        assert_allclose(scores(fitted(), other[part]), expected[part])
    fewer = NodePairs(other.graph, other.pairs[50:])
    assert_allclose(scores(fitted(), fewer).mean(), expected[50:].mean(), atol=0.002)
    assert len(visible_edges(other, fitted().training_)) / (len(other) / 2) == pytest.approx(
        y[TRAIN].sum() / y.sum(), abs=0.02
    )


@pytest.mark.filterwarnings("error::UserWarning")
def test_edges_that_the_fit_saw_do_not_pass_for_held_out():
    training, held_out = (NodePairs(G, P.pairs[part]) for part in (TRAIN, TEST))
    model = quick().fit(training, y[TRAIN])
    with pytest.warns(UserWarning, match="so they are not held out"):
        model.predict(held_out)
    model.predict(held_out[y[TEST] == 0])
    fitted().predict(held_out)


def test_a_score_depends_on_neither_direction_nor_company():
    model = fitted(max_gap=0.1)
    expected = scores(model, P[TEST])
    assert_array_equal(scores(model, NodePairs(G, P.pairs[::-1, ::-1])[::-1][TEST]), expected)
    assert_allclose(scores(model, P[[7, 3, 7]]), expected[[7, 3, 7]])
    one_way = Graph(G.X, sparse.triu(G.A) * 3, G.s, directed=True)
    assert_array_equal(scores(model, NodePairs(one_way, P.pairs)[TEST]), expected)


def test_a_model_holds_nothing_by_node():
    larger = quick(n_updates=1).fit(*NodePairs.sample(friends(1500), random_state=0))
    sizes = [len(pickle.dumps(each)) - each.training_["bits"].size for each in (larger, fitted())]
    assert abs(sizes[0] - sizes[1]) < 200


# Accuracy and the bound


def test_cora(benchmark_graph):
    pairs, labels = NodePairs.sample(benchmark_graph("cora").graph, random_state=0)
    model = quick(n_updates=150).fit(pairs[2111:], labels[2111:])
    assert roc_auc_score(labels[:2111], scores(model, pairs[:2111])) > 0.95


def test_it_beats_adamic_adar_without_features():
    graph = nx.powerlaw_cluster_graph(500, 4, 0.5, seed=0)
    bare = Graph(np.ones((500, 1)), nx.to_scipy_sparse_array(graph))
    pairs, labels = NodePairs.sample(bare, random_state=0)
    graph.remove_edges_from(pairs.pairs[:800].tolist())
    rival = [each for *_, each in nx.adamic_adar_index(graph, pairs.pairs[:800].tolist())]
    ours = scores(quick().fit(pairs[800:], labels[800:]), pairs[:800])
    assert roc_auc_score(labels[:800], ours) > roc_auc_score(labels[:800], rival) + 0.03
    with pytest.warns(NoGroupsWarning):
        assert quick(max_gap=0.1, n_updates=1).fit(pairs, labels).verdict_ == "unproven"


def test_the_bound_holds_on_fresh_graphs():
    fresh = [NodePairs.sample(friends(600, seed), random_state=0) for seed in range(1, 9)]
    labels = np.concatenate([each[TEST] for _, each in fresh])
    groups = np.concatenate([each[TEST].s for each, _ in fresh])

    def gap(model):
        predicted = np.concatenate([model.predict(each[TEST]) for each, _ in fresh])
        return delta_sp(labels, predicted, sensitive_features=groups)

    model = fitted(max_gap=0.1)
    _, low, high = model.gaps_.loc["delta_sp"]
    assert model.verdict_ == "met"
    assert low <= gap(model) <= high <= 0.1 < 0.2 < gap(fitted())
    assert model.score(P[TEST], y[TEST]) > fitted().score(P[TEST], y[TEST]) - 0.05


def test_a_threshold_can_part_pairs_that_are_all_but_certain():
    sure = deepcopy(fitted())
    sure.calibration_ *= 100
    model = sure.with_rule(P[TRAIN], y[TRAIN], max_gap=0.05)
    assert -fairness_scores(model, P[TRAIN], y[TRAIN])["neg_delta_sp"] < 0.05


def test_with_rule_is_a_fit_with_that_bound():
    again = fitted().with_rule(P[TRAIN], y[TRAIN], max_gap=0.1)
    assert_array_equal(scores(again, P[TEST]), scores(fitted(max_gap=0.1), P[TEST]))
    assert_array_equal(
        fitted().with_rule(P[TRAIN], y[TRAIN], max_gap=0.9).thresholds_, fitted().thresholds_
    )
    fewer = fitted().with_rule(P[TEST], y[TEST], selection_rate=0.2)
    assert fewer.predict(P[TRAIN]).mean() == pytest.approx(0.2, abs=0.03)
    with pytest.raises(ValueError, match="some pairs that the model trained on"):
        fitted().with_rule(P[:2000], y[:2000], max_gap=0.1)


def test_only_a_rule_reads_the_groups():
    without, hidden = (
        NodePairs(each, P.pairs)[TEST] for each in (Graph(G.X, G.A), G.hide_groups(...))
    )
    assert_array_equal(scores(fitted(), without), scores(fitted(), P[TEST]))
    with pytest.raises(ValueError, match="goes by the groups"):
        fitted(max_gap=0.1).predict(without)
    with pytest.warns(OtherPopulationWarning, match="100% of these pairs"):
        fitted(max_gap=0.1).predict(hidden)


def test_fairdrop_narrows_the_gap_where_the_features_reveal_the_groups():
    pairs = NodePairs(Graph(np.column_stack([G.X, G.s == "a"]), G.A, G.s), P.pairs)
    plain, dropped = (
        fairness_scores(quick(drop_bias=each).fit(pairs[TRAIN], y[TRAIN]), pairs[TEST], y[TEST])
        for each in (0, 0.45)
    )
    assert -dropped["neg_delta_sp"] < -plain["neg_delta_sp"] - 0.05
    assert dropped["roc_auc"] > 0.8


def test_subgroups_unknown_groups_and_isolated_nodes(tmp_path):
    s = np.where(
        np.arange(600) % 10, np.char.add(G.s.astype(str), (G.X[:, 0] > 5).astype(str)), None
    )
    graph = Graph(G.X, G.A, s).extend(G.X[:2], s=["aTrue", "new"]).whole
    pairs, labels = NodePairs.sample(graph[:600], level="subgroup", random_state=0)
    model = quick(max_gap=0.3, constraint="delta_eo").fit(pairs[TRAIN], labels[TRAIN])
    result = audit(model, pairs[TEST], labels[TEST])
    assert (len(result.by_group), result.allows_for_links) == (10, True)
    result.to_html(tmp_path / "report.html")
    assert "pairs of 602 people" in (tmp_path / "report.html").read_text("utf-8")
    newcomers = model.recommend(graph[600:], k=5)
    assert newcomers["source"].tolist() == [600] * 5 + [601] * 5
    distances = cdist(G.X[:2], graph.X)[[0] * 5 + [1] * 5, newcomers["target"]]
    assert distances.mean() < cdist(G.X[:2], G.X).mean() / 2


def test_wrong_input_is_refused():
    with pytest.raises(TypeError, match="takes NodePairs, and was given a Graph"):
        quick().fit(G, G.s)
    with pytest.raises(ValueError, match="1 for a link and 0 for none"):
        quick().fit(P, np.where(y, "link", "none"))
    with pytest.raises(ValueError, match="'drop_bias' parameter"):
        clone(quick(drop_bias=0.6)).fit(P, y)
    with pytest.raises(ValueError, match="names 'inside'"):
        fitted().rank(P, shares={"inside": 1})
    with pytest.raises(ValueError, match="'k' parameter"):
        fitted().recommend(G, k=0)


# Recommending and ranking


def test_recommendations_are_nearly_the_best_of_all_pairs():
    nodes, model = [9, 4, *range(20, 38)], fitted()
    table = model.recommend(G[[*nodes, 9]], k=10)
    assert table["source"].tolist() == np.repeat(nodes, 10).tolist()
    assert not G.A[table["source"], table["target"]].any()
    assert_allclose(table["score"], scores(model, ends(G, table)))
    assert (table.groupby("source")["score"].diff().dropna() <= 0).all()
    others = [(u, v) for u in nodes for v in np.flatnonzero(G.A[[u]].toarray()[0] == 0) if u != v]
    everyone = pd.DataFrame(others, columns=["source", "target"])
    best = everyone.assign(score=scores(model, ends(G, everyone))).sort_values("score")
    assert len(best.groupby("source").tail(10).merge(table, on=["source", "target"])) > 185


def test_users_are_recommended_the_items_of_their_own_kind():
    rng, nodes = np.random.default_rng(0), np.arange(800)
    kinds, is_item = nodes % 10, nodes >= 500
    odds = np.where(kinds[:, None] == kinds, 0.3, 0.004) * np.outer(~is_item, is_item)
    shop = Graph(np.ones((800, 1)), rng.random(odds.shape) < odds)
    model = quick(n_updates=200).fit(*NodePairs.sample(shop, random_state=0))
    table = model.recommend(shop[:100], k=10)
    assert np.mean(odds[table["source"], table["target"]] == 0.3) > 0.95


def test_shares_that_short_lists_cannot_keep_are_named():
    with pytest.warns(UserWarning, match="0% of the recommendations are between groups.* 10%"):
        fitted().recommend(G[:50], k=3, shares={"within": 0.9, "between": 0.1})


def test_a_list_is_short_only_for_want_of_nodes():
    star = Graph(G.X[:30], [(0, each) for each in range(1, 28)], G.s[:30])
    for shares in (None, {"within": 1}):
        counts = fitted().recommend(star, k=28, shares=shares)["source"].value_counts()
        assert counts[[0, 1, 29]].tolist() == [2, 28, 28]
    assert fitted().recommend(star.subgraph([0, 1])).empty


def test_each_list_keeps_the_shares():
    table = fitted().recommend(G, k=10, shares={"within": 0.3, "between": 0.7})
    is_within = (ends(G, table).s == "within").reshape(600, 10)
    assert (np.abs(is_within.cumsum(axis=1) - 0.3 * np.arange(1, 11)) < 0.6).all()
    shares = {"a with a": 0.1, "a with b": 0.4, "b with b": 0.5}
    table = fitted().recommend(G[G.s == "a"], k=10, shares=shares, level="subgroup")
    assert np.mean(G.s[table["target"]] == "a") == 0.2
    table = fitted().recommend(G[G.s == "a"], k=20, shares="edges", level="subgroup")
    neighbours = G.A[G.s == "a"].indices
    assert np.mean(G.s[table["target"]] == "a") == pytest.approx(
        np.mean(G.s[neighbours] == "a"), abs=0.03
    )


def test_a_bound_mixes_the_lists_without_overshooting():
    plain, fair = (
        np.mean(ends(G, each.recommend(G)).s == "between")
        for each in (fitted(), fitted(max_gap=0.1))
    )
    assert plain + 0.03 < fair < 0.5


def test_ranking_by_score_and_by_shares():
    model, pairs = fitted(), NodePairs(G, P.pairs, level="subgroup")[TEST]
    assert (np.diff(scores(model, pairs)[model.rank(pairs)]) <= 0).all()
    known = NodePairs(G, P.pairs[TRAIN][y[TRAIN] == 1], level="subgroup")
    shares = pd.Series(known.s).value_counts(normalize=True)
    order = model.rank(pairs, shares=shares)
    assert_array_equal(model.rank(pairs, shares="edges"), order)
    assert_array_equal(np.sort(order), np.arange(1600))
    assert ndkl(pairs.s[order], shares, k=1000) < 0.01
    assert y[TEST][order[:500]].mean() > 0.85


def test_the_command(tmp_path, capsys):
    small, ids = G.subgraph(G.X[:, 0] < 3), np.array(["=cmd()", *(f"p{n}" for n in range(599))])
    people = pd.DataFrame(small.X, columns=list("xyz")).assign(id=ids[: len(small)], s=small.s)
    people.to_csv(tmp_path / "people.csv", index=False)
    links = pd.DataFrame(ids[edges_of(small.A)], columns=["source", "target"])
    links.to_csv(tmp_path / "links.csv", index=False)
    files = [
        tmp_path / "people.csv",
        "--out",
        tmp_path / "out.csv",
        "--edges",
        tmp_path / "links.csv",
    ]
    command = ["recommend", *map(str, files), "--id", "id", "--sensitive", "s", "-k", "4"]
    for words, message in [
        ([*command, "--shares", "half"], "--shares takes"),
        ([*command, "--shares", "inside=1"], "names 'inside'"),
        (command[:4] + command[6:], "Pass --edges"),
    ]:
        with pytest.raises(SystemExit, match=message):
            main(words)
    main([*command, "--shares", "within=0.5", "between=0.5", "--max-gap", "0.2", "--json"])
    result, table = json.loads(capsys.readouterr().out), pd.read_csv(tmp_path / "out.csv")
    assert result["shares"]["recommendations"] == {"between": 0.5, "within": 0.5}
    assert result["roc_auc"] > 0.7
    assert (len(table), table["source"][0]) == (4 * len(small), "'=cmd()")
    assert table.merge(links).empty
