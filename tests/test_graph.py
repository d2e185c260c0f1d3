import gc
import pickle
import weakref
from functools import partial

import joblib
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from helpers import PATH_EDGES, PATH_S, PATH_X, PATH_Y, path_graph
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from torch_geometric.data import Data

from skfairgraph import FairESTTransformer, FairGNNClassifier, Graph
from skfairgraph.exceptions import UnusedEdgeAttributeWarning

pytestmark = pytest.mark.filterwarnings("ignore:Sparse (CSR|invariant)")


def adjacency_forms(edges, n_nodes):
    ends = np.array(edges).T
    repeated = sparse.coo_array((np.ones(len(edges)), tuple(ends)), shape=(n_nodes, n_nodes))
    matrix = np.minimum(repeated.toarray(), 1)
    tensor = torch.tensor(matrix)
    yield from (edges, ends, ends.T, ends.T.astype(float), torch.tensor(ends), pd.DataFrame(edges))
    yield from (pd.DataFrame(each, dtype="Int64") for each in (edges, matrix))
    yield pl.DataFrame(edges, orient="row")
    yield from (repeated, matrix, matrix.astype(bool), matrix.tolist(), pd.DataFrame(matrix))
    yield from (sparse.csr_matrix(matrix).asformat(f) for f in ("csr", "csc", "lil", "dok", "bsr"))
    yield from (tensor, tensor.to_sparse(), tensor.to_sparse_csr())
    yield torch.sparse_coo_tensor(ends, torch.ones(len(edges)), (n_nodes, n_nodes))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=3), st.booleans())
def test_every_form_of_adjacency_gives_the_same_graph(edges, directed):
    expected = np.zeros((6, 6))
    for source, target in edges:
        expected[source, target] = source != target
    expected = expected if directed else np.maximum(expected, expected.T)
    for form in adjacency_forms(edges, 6):
        assert_array_equal(Graph(np.ones((6, 1)), form, directed=directed).A.toarray(), expected)


def test_a_repeated_edge_keeps_its_largest_weight():
    A = sparse.coo_array(([2.0, 5.0, 3.0, 1.0], ([0, 0, 1, 1], [1, 1, 0, 2])), shape=(3, 3))
    assert Graph(np.ones((3, 1)), A).A.toarray().tolist() == [[0, 5, 0], [5, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize("form", [list, pd.DataFrame, sparse.csc_matrix, torch.tensor])
def test_every_form_of_features(form):
    X = path_graph(form(PATH_X)).X
    assert_array_equal(X.toarray() if sparse.issparse(X) else X, PATH_X)


@pytest.mark.parametrize("weight", [-5.0, np.nan, np.inf])
def test_a_bad_weight_is_named(weight):
    A = path_graph().A.toarray()
    A[2, 3] = weight
    with pytest.raises(ValueError, match=f"adjacency A has the weight {weight} on the edge 2"):
        path_graph(A=A)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"A": [[0, 1], [2, 3]]}, r"\(2, 2\), which could be"),
        ({"A": np.zeros((7, 7))}, r"\(7, 7\), but X has 8 rows"),
        ({"A": [(0, 1), (1, 8), (2, 3)]}, "edge at 8"),
        ({"A": [(0, 1), (1, -1), (2, 3)]}, "edge at -1"),
        ({"A": [(0, 1), (1, 2.5), (2, 3)]}, "edge at 2.5"),
        ({"s": list("aab")}, "s has 3 and X has 8"),
        ({"s": [0, 0, 1, 1, -1, -1, 0, 1]}, "ambiguous.*NaN.*Categorical"),
        ({"A": pd.DataFrame([(0, 1), (1, None), (2, 3)], dtype="Int64")}, "edge at nan"),
        ({"s": ["a"] * 8}, "two groups or more"),
        ({"s": PATH_X[:, 0]}, "continuous.*Bin it"),
        ({"s": ["a", 1] * 4}, "mixes text"),
        ({"X": np.full((8, 1), np.inf)}, "infinity"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        path_graph(**arguments)


def test_edges_in_a_frame_name_nodes_by_id():
    X = pd.DataFrame({"x": [3.0, 1.0, 2.0]}, index=[30, 10, 20])
    edges = pd.DataFrame({"from": [10, 20, 20], "to": [20, 30, 99]})
    G = Graph(X, edges[:2])
    assert G.node_ids.tolist() == [30, 10, 20]
    assert G.A.toarray().tolist() == [[0, 0, 1], [0, 0, 1], [1, 1, 0]]
    with pytest.raises(ValueError, match="99"):
        Graph(X, edges)


def test_a_series_in_another_order_is_refused():
    X, s = pd.DataFrame(PATH_X), pd.Series(PATH_S)
    with pytest.raises(ValueError, match="different orders"):
        path_graph(X, s=s[::-1])
    with pytest.raises(ValueError, match="different orders"):
        FairGNNClassifier().fit(path_graph(X), pd.Series(PATH_Y)[::-1])


def test_several_columns_mean_their_intersections():
    s = pd.DataFrame({"sex": list("ffmmffmm"), "old": [0, 1, 0, 1, 0, 1, 0, None]}, dtype=object)
    assert path_graph(s=s).s.tolist() == [*(["f & 0", "f & 1", "m & 0", "m & 1"] * 2)[:7], None]


def test_views():
    G = path_graph()
    view = G[[5, 4, 4, -1]]
    assert (view.shape, view.nodes.tolist()) == ((4, 3), [5, 4, 4, 7])
    assert_array_equal(view.X, PATH_X[[5, 4, 4, 7]])
    assert_array_equal(view.A.toarray(), G.A.toarray()[np.ix_(view.nodes, view.nodes)])
    assert view[1:, ...][[True, False, True]].nodes.tolist() == [4, 7]
    assert view.data is G.data
    assert len(view.whole) == 8
    for key in ([8], [True], [0.5], (0, 1)):
        with pytest.raises(IndexError):
            G[key]


def test_a_subgraph_stands_alone():
    part = path_graph()[2:].subgraph([0, 1, 3])
    X, A, s = part
    assert_array_equal(X, PATH_X[[2, 3, 5]])
    assert (A.nnz, s.tolist(), len(part.whole)) == (2, list("aab"), 3)


def test_edges_and_groups_cannot_be_dropped_by_accident():
    with pytest.raises(TypeError, match=r"whole.*subgraph"):
        tuple(path_graph()[:4])
    with pytest.raises(TypeError, match=r"OnFeatures.*NodeFeatures"):
        np.asarray(path_graph())


def test_it_is_immutable():
    X = PATH_X.copy()
    G = path_graph(X)
    X[0, 0] = 99
    assert G.X[0, 0] == PATH_X[0, 0]
    for graph in (G, pickle.loads(pickle.dumps(G))):
        for array in (graph.X, graph.A.data):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 1
    with pytest.raises(AttributeError):
        G.X = X


def test_the_cache_stays_out_of_the_pickle_and_goes_with_the_graph():
    G = path_graph()
    before = joblib.hash(G), len(pickle.dumps(G))
    edited = FairESTTransformer(random_state=0).fit_transform(G)
    model = FairGNNClassifier(max_epochs=2).fit(edited, PATH_Y)
    assert (joblib.hash(G), len(pickle.dumps(G))) == before
    references = [weakref.ref(each.data.cache) for each in (G, edited)]
    del G, edited
    gc.collect()
    assert [each() for each in references] == [None, None]
    assert model.predict(path_graph()).shape == (8,)


@pytest.mark.parametrize("directed", [False, True])
def test_round_trips(directed):
    A = sparse.coo_array((np.arange(1.0, 8), tuple(np.array(PATH_EDGES).T)), shape=(8, 8))
    G = Graph(PATH_X, A, PATH_S, directed=directed)
    from_networkx = Graph.from_networkx(G.to_networkx(), features="x", sensitive="s")
    for copy in (Graph.from_pyg(G.to_pyg()), from_networkx):
        assert_allclose(copy.X, G.X, rtol=1e-6)
        assert_array_equal(copy.A.toarray(), G.A.toarray())
        assert (copy.s.tolist(), copy.directed) == (PATH_S, directed)


def test_networkx_keeps_ids_and_names():
    graph = nx.Graph([("c", "a"), ("a", "b")])
    nx.set_node_attributes(graph, {"a": 1, "b": 2, "c": 3}, "age")
    nx.set_node_attributes(graph, {"a": "f", "b": "m"}, "sex")
    G = Graph.from_networkx(graph, features=["age"], sensitive="sex")
    assert (G.node_ids.tolist(), G.feature_names.tolist()) == (list("cab"), ["age"])
    assert (G.X.ravel().tolist(), G.s.tolist()) == ([3, 1, 2], [None, "f", "m"])
    with pytest.raises(ValueError, match="No node has the attribute 'height'"):
        Graph.from_networkx(graph, features="height")


def test_minus_one_can_be_a_group_or_unknown():
    s = np.array([0, 0, 1, 1, -1, -1, 0, 1])
    assert path_graph(s=pd.Categorical(s)).groups.sizes.tolist() == [2, 3, 3]
    assert path_graph(s=np.where(s == 1, 1, -1)).groups.sizes.tolist() == [5, 3]
    for unknown in (np.where(s == -1, np.nan, s), np.ma.masked_equal(s, -1)):
        assert path_graph(s=unknown).groups.sizes.tolist() == [3, 3]


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table, pa.record_batch])
def test_every_kind_of_data_frame_keeps_its_names(frame):
    columns = dict(zip("abc", PATH_X.T, strict=True))
    G = path_graph(frame(columns), s=frame({"s": PATH_S}))
    assert (G.feature_names.tolist(), G.s.tolist()) == (list("abc"), PATH_S)
    model = FairGNNClassifier(max_epochs=1).fit(G, frame({"y": PATH_Y})["y"])
    with pytest.raises(ValueError, match="feature names"):
        model.predict((frame({name: columns[name] for name in "bac"}), PATH_EDGES))


@pytest.mark.parametrize("names", [[7, 8, 9], [1, "b", 3], [("a", 1), ("a", 2), ("b", 1)]])
def test_names_that_are_not_text_are_checked_too(names):
    X = pd.DataFrame(PATH_X, columns=pd.Index(names))
    model = FairGNNClassifier(max_epochs=1).fit(path_graph(X), PATH_Y)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(path_graph(X.iloc[:, ::-1]))


def test_new_features_and_edges_are_checked():
    G = path_graph(pd.DataFrame(PATH_X, columns=list("abc")))[2:]
    changed = G.derive(
        lambda data: data.with_edges(sparse.coo_array(np.eye(8, k=2))).with_features(-data.X)
    )
    assert_array_equal(changed.whole.A.toarray(), np.eye(8, k=2) + np.eye(8, k=-2))
    assert (len(changed), changed.feature_names.tolist()) == (6, list("abc"))
    assert G.data.with_features(PATH_X[:, :2]).feature_names is None
    with pytest.raises(ValueError, match="2 columns and 3 names"):
        G.data.with_features(PATH_X[:, :2], names=list("abc"))
    with pytest.raises(ValueError, match="X has 7 and the graph has 8"):
        G.data.with_features(PATH_X[1:])


def test_pygs_other_forms_of_edges():
    A = torch.eye(3).roll(1, dims=1).to_sparse()
    for edges in ({"adj": A}, {"adj_t": A.t()}):
        assert_array_equal(
            Graph.from_pyg(Data(x=torch.ones(3, 1), **edges)).A.toarray(), A.to_dense()
        )


def test_sparse_dummies():
    table = pd.DataFrame({"age": PATH_X[:, 0], "town": list("abcabcab")})
    for part in (table, table[["town"]]):
        G = path_graph(pd.get_dummies(part, sparse=True))
        assert_array_equal(G.X, pd.get_dummies(part).astype(float))
        assert G.feature_names[-1] == "town_c"
    assert Graph(pd.get_dummies(np.arange(3000), sparse=True)).X.nnz == 3000


def test_masked_features_are_missing():
    X = np.ma.array(np.ones((8, 2), int), mask=np.eye(8, 2))
    assert_array_equal(np.isnan(path_graph(X).X), np.eye(8, 2))


def test_a_copy_of_a_memory_map_is_not_shared(tmp_path):
    np.save(tmp_path / "X.npy", PATH_X)
    load = partial(np.load, tmp_path / "X.npy")
    for X in (load(mmap_mode="r").astype("f4"), load(mmap_mode="c")):
        G = path_graph(X)
        X[0, 0] = 99
        assert G.X[0, 0] != 99


def test_only_named_edge_attributes_are_weights():
    ends, values = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), torch.tensor([0.0, 0, 3, 3])
    data = Data(x=torch.ones(3, 1), edge_index=ends, edge_attr=values)
    graph = nx.Graph([(0, 1, {"cost": 0}), (1, 2, {"cost": 3})])
    nx.set_node_attributes(graph, 1, "x")
    readers = {
        "edge_attr": partial(Graph.from_pyg, data),
        "cost": partial(Graph.from_networkx, graph, features="x"),
    }
    for name, read in readers.items():
        with pytest.warns(UnusedEdgeAttributeWarning, match=f"'{name}'.*weight="):
            assert read().A.data.tolist() == [1, 1, 1, 1]
        assert read(weight=name).A.data.tolist() == [3, 3]
        with pytest.raises(ValueError, match="'strength'"):
            read(weight="strength")
