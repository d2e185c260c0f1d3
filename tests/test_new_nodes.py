"""Newcomers beside known people, drift, and held-out rows that a column states."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline

from skfairgraph import (
    FairThresholdClassifier,
    Graph,
    GraphLinearClassifier,
    GraphTreesClassifier,
    NeighbourLabels,
)
from skfairgraph.datasets import make_biased_graph, read_graph
from skfairgraph.exceptions import OtherPopulationWarning, TableWarning
from skfairgraph.metrics import audit

G, y = make_biased_graph(400, n_features=3, random_state=0)
X, ENDS = G.X, np.transpose(sparse.triu(G.A).coords)
OLD_ENDS, NEW_ENDS = ENDS[ENDS.max(axis=1) < 300], ENDS[ENDS.max(axis=1) >= 300]
IDS = np.array([f"p{n}" for n in range(400)])
PEOPLE = pd.DataFrame(X, columns=list("abc")).assign(id=IDS, s=G.s, y=y)
ROLES = {"label": "y", "sensitive": "s"}


def named(ends, ids=IDS):
    return pd.DataFrame(ids[ends], columns=["source", "target"])


def assert_same(extended, whole):
    assert_array_equal(extended.nodes, np.arange(300, 400))
    assert_allclose(sparse.csr_array(extended.whole.X).toarray(), whole.X)
    assert_array_equal(extended.whole.s, whole.s)
    assert not (extended.whole.A != whole.A).nnz


@pytest.mark.parametrize("as_matrix", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("edges", [NEW_ENDS, NEW_ENDS.T, G.A, pd.DataFrame(NEW_ENDS)])
def test_an_extended_graph_is_the_graph_of_all(as_matrix, edges):
    old = Graph(as_matrix(X[:300]), OLD_ENDS, G.s[:300])
    assert_same(old[:10].extend(as_matrix(X[300:]), edges, G.s[300:]), G)
    assert len(old) == 300


def test_edges_name_ids_and_groups_are_matched_by_name():
    table = pd.DataFrame({"x": X[:, 0], "job": np.resize(["cook", "vet"], 400)}, IDS)
    s = pd.DataFrame({"sex": G.s, "age": ["old", "young"] * 150 + ["child"] * 100}, IDS)
    old = Graph(table[:300], named(OLD_ENDS), s[:300])
    new = old.extend(table[300:], named(NEW_ENDS), s[300:][["age", "sex"]])
    whole = Graph(table, named(ENDS), s)
    pd.testing.assert_frame_equal(new.X, whole[300:].X)
    assert_array_equal(new.whole.s, whole.s)
    assert not (new.whole.A != whole.A).nnz
    assert old.extend(table[300:301]).s.tolist() == [None]


def test_newcomers_get_unused_numbers_and_two_links_by_id():
    old = Graph(pd.DataFrame(X[:3], [1, 2, 3]), [(0, 1)])
    new = old.extend(X[3:5], pd.DataFrame([(4, 1), (5, 3)]))
    assert new.node_ids.tolist() == [4, 5]
    assert np.transpose(sparse.triu(new.whole.A).coords).tolist() == [[0, 1], [0, 3], [2, 4]]


def test_hidden_groups_are_unknown_and_all_else_stays():
    hidden = G[100:].hide_groups(slice(50))
    assert_array_equal(np.isnan(hidden.whole.s), (G.nodes >= 100) & (G.nodes < 150))
    assert_array_equal(hidden.nodes, G[100:].nodes)


def test_hiding_groups_keeps_the_columns_that_they_are_intersections_of():
    s = pd.DataFrame({"s": G.s, "age": np.where(X[:, 0] > 0, "old", "young")})
    graph = Graph(X, G.A, s)
    hidden, model = graph.hide_groups(slice(300, None)), GraphLinearClassifier().fit(G, y)
    alone = audit(model, hidden, y).by_attribute
    assert {name: each.by_group["n"].sum() for name, each in alone.items()} == {
        "s": 300,
        "age": 300,
    }
    new = hidden.extend(X[:5], s=s[:5])
    assert_array_equal(new.s, graph[:5].s)
    assert_array_equal(pd.isna(new.whole.s).nonzero()[0], np.arange(300, 400))


def test_trees_score_alike_in_any_order_of_the_rows():
    levels, order = (
        np.eye(3)[np.digitize(X[:, 0], [0, 1])],
        np.random.default_rng(0).permutation(400),
    )
    graph = Graph(levels, G.A)
    model = GraphTreesClassifier(random_state=0).fit(graph, G.s)
    assert_allclose(model.predict_proba(graph.subgraph(order)), model.predict_proba(graph)[order])


def test_one_newcomer_with_two_directed_links():
    new = Graph(X[:3], [(0, 1)], list("aab"), directed=True).extend(X[3:4], [(0, 3), (3, 2)], ["b"])
    assert np.transpose(new.whole.A.nonzero()).tolist() == [[0, 1], [0, 3], [3, 2]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([X[:2, :2]], "X has 2 columns, and the graph has 3"),
        ([PEOPLE.set_index("id")[list("bac")][300:]], "column 'b' where the graph has 'a'"),
        ([PEOPLE.set_index("id")[list("abc")][299:]], "'p299' has the id of one in the graph"),
        ([X[:1], [(0, 301)]], "edge at 301"),
        ([X[:1], None, ["f"]], "mixes text with other values"),
        ([X[:1], None, [[0, 1]]], "s has 2 columns"),
        ([X[:1], None, [0, 1]], "inconsistent numbers"),
    ],
)
def test_what_does_not_fit_the_graph_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Graph(PEOPLE.set_index("id")[list("abc")][:300], None, G.s[:300]).extend(*arguments)


def test_known_labels_reach_newcomers_without_ids():
    old = Graph(X[:300], OLD_ENDS)
    new = pickle.loads(pickle.dumps(old.extend(X[300:], NEW_ENDS)))
    expected = NeighbourLabels().fit(G[:300], y[:300]).transform(G[300:]).X
    assert_allclose(NeighbourLabels().fit(old, y[:300]).transform(new).X, expected)
    with pytest.raises(ValueError, match="Extend the graph that goes into the Pipeline"):
        make_pipeline(NeighbourLabels()).fit_transform(old, y[:300]).extend(X[300:])


@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.CostlyBoundWarning")
def test_a_bounded_model_knows_its_own_nodes_and_points_out_unlinked_newcomers():
    model = FairThresholdClassifier(GraphLinearClassifier(), max_gap=0.3).fit(G, y)
    new = G.extend(X[:20], s=G.s[:20])
    with pytest.warns(OtherPopulationWarning, match="100% of the new nodes have no links"):
        model.predict(new)
    with pytest.raises(ValueError, match="nodes that the model trained on"):
        model.with_rule(new.whole, np.append(y, y[:20]))


@pytest.mark.parametrize(
    "ids", [IDS, np.arange(400) * 7, np.append(np.arange(300), IDS[300:]), None]
)
def test_a_batch_with_its_context_is_the_graph_of_all(ids):
    people = PEOPLE.drop(columns="id") if ids is None else PEOPLE.assign(id=ids)
    roles, ids = (ROLES, np.arange(400)) if ids is None else ({**ROLES, "id": "id"}, ids)
    first = read_graph(people[:300], named(OLD_ENDS, ids), **roles)
    batch = people[300:].reset_index(drop=True)
    new = read_graph(batch, named(NEW_ENDS, ids), encoder=first.encoder, context=first.graph)
    assert_same(new.graph, G)
    assert_array_equal(new.rows.node_ids, ids[300:])
    assert (len(new.empty_cells), new.summary[1]) == (100, "Known already: 300")


@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.TableWarning")
@pytest.mark.parametrize("options", [{"similarity": 0.9}, {"drop": list("abc")}])
def test_what_is_computed_from_everyone_takes_in_the_context(options):
    old, new, every = (
        (None,) * 3 if "similarity" in options else map(named, (OLD_ENDS, NEW_ENDS, ENDS))
    )
    first = read_graph(PEOPLE[:300], old, id="id", **ROLES, **options)
    batch = read_graph(PEOPLE[300:], new, encoder=first.encoder, context=first.graph)
    assert_same(batch.graph, read_graph(PEOPLE, every, encoder=first.encoder).graph)


def test_mistakes_with_a_context_are_named():
    first = read_graph(PEOPLE[:300], named(OLD_ENDS), id="id", **ROLES)
    with pytest.raises(ValueError, match="known already, pass those as context="):
        read_graph(PEOPLE[300:], named(NEW_ENDS), encoder=first.encoder)
    with pytest.raises(ValueError, match="'p299' is in context= too"):
        read_graph(PEOPLE[299:], encoder=first.encoder, context=first.graph)
    with pytest.raises(ValueError, match="context must be a graph that read_graph returned"):
        read_graph(PEOPLE[300:], encoder=first.encoder, context=G)


def applicants(n_rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "pay": rng.lognormal(10, 1, n_rows).round(),
            "score": rng.normal(size=n_rows),
            "debt": rng.integers(0, 90, n_rows).astype(str).astype(object) + "%",
            "defaults": rng.poisson(0.2, n_rows),
            "job": rng.choice(list("abcdefghijkl"), n_rows, p=np.arange(1, 13) / 78),
        }
    )


@pytest.mark.parametrize("n_first", [60, 5000])
def test_a_batch_from_the_same_population_has_not_drifted(n_first):
    encoder = read_graph(applicants(n_first, 0)).encoder
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of new levels
        results = [
            read_graph(applicants(n_rows, seed), encoder=encoder).drifted
            for n_rows in (1, 3, 10, 50, 3000)
            for seed in range(1, 21)
        ]
    assert not any(results)


@pytest.mark.parametrize(
    ("column", "change", "n_rows", "message"),
    [
        ("pay", lambda each: each / 1000, 10, r"the median is [\d.]+, was 2\d,"),
        ("debt", lambda each: each.str.rstrip("%"), 10, r"the median is [\d.]+, was 0\.4"),
        ("score", lambda each: each + 1, 200, "the median is"),
        ("score", lambda each: each * 4, 200, "was"),
        ("defaults", lambda each: each + (each.index % 5 < 2), 300, "the median is 1, was 0"),
        ("defaults", lambda each: each * 100, 200, "are (over|at least)"),
        ("defaults", lambda each: each * 0, 300, "0% are (over|at least)"),
        ("score", lambda each: each.where(each.index % 5 > 0, -9999), 200, "are (over|at least)"),
        ("job", lambda each: each.where(each.index % 2 == 0, "l"), 100, r"5\d% are 'l', was 1\d%"),
    ],
)
def test_a_drifted_column_is_pointed_out(column, change, n_rows, message):
    encoder, batch = read_graph(applicants(3000, 0)).encoder, applicants(n_rows, 1)
    with pytest.warns(TableWarning, match=f"drifted far.*'{column}'.*{message}"):
        result = read_graph(batch.assign(**{column: change(batch[column])}), encoder=encoder)
    assert list(result.drifted) == [column]


DAYS = pd.date_range("2024-01-01", periods=100).repeat(4)
IS_LATE = np.arange(400) >= 280


@pytest.mark.parametrize(
    ("name", "values", "split"),
    [
        ("day", DAYS, "day"),
        ("day", DAYS.strftime("%d/%m/%Y"), "Day"),
        ("number", np.arange(400) * 3, "number"),
        (
            "quarter",
            np.where(IS_LATE, "2025-Q1", np.resize(["2024-Q3", "2024-Q4"], 400)),
            "quarter",
        ),
        ("set", np.where(IS_LATE, "Test", np.resize(["train", "val"], 400)), "set"),
        ("month", np.where(IS_LATE, "01.2025", np.resize(["11.2024", "12.2024"], 400)), "month"),
        ("month", np.where(IS_LATE, "2025.10", np.resize(["2025.3", "2025.9"], 400)), "month"),
        ("month", np.where(IS_LATE, "Jan-25", np.resize(["Sep-24", "Dec-24"], 400)), "month"),
        ("not_train", IS_LATE, "not_train"),
        ("constraint", IS_LATE, "constraint"),
        ("set", np.where(IS_LATE, "hold-out", "training"), "set"),
        ("is_test", IS_LATE, "is_test"),
        ("is_train", 1 - IS_LATE, "is_train"),
        ("town", np.where(IS_LATE, "Ayr", np.resize(["Bath", "York"], 400)), "town=ayr"),
    ],
)
def test_a_column_says_which_rows_are_held_out(name, values, split):
    order = np.random.default_rng(0).permutation(400)
    people = PEOPLE.assign(**{name: values}, y=np.where(np.arange(400) % 4, y, np.nan)).iloc[order]
    data = read_graph(people, id="id", split=split, **ROLES)
    assert_array_equal(data.is_held_out, IS_LATE[order][data.graph.nodes])
    assert data.encoder.column_names() == list("abc")
    assert data.summary[-1].startswith(f"Held out: 90 labelled rows, those whose '{name}' is")


@pytest.mark.parametrize(
    ("values", "split", "message"),
    [
        (["train", "test"], "when", "no column 'when'"),
        (["train", None], "part", "row 1, column 'part': '' is empty"),
        (["train"], "part", "would hold out no labelled row"),
        (["22012025", "31122024"], "part", "may be a date"),
        ([1, 1, 0], "part", "Pass split='part=0' or split='part=1'"),
        ([2024], "part", "would hold out every labelled row"),
        (["Ayr", "Bath"], "part", "as with split='part=Bath'"),
        (["Ayr", "Bath"], "part=York", "no labelled row.*'Ayr', 'Bath'"),
    ],
)
def test_a_split_that_says_nothing_is_refused(values, split, message):
    with pytest.raises(ValueError, match=message):
        read_graph(PEOPLE.assign(part=np.resize(values, 400)), id="id", split=split, **ROLES)
