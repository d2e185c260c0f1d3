"""Edges in the forms that other tools write, each compared with the graph that was written."""

import bz2
import gzip
import json
import lzma
import tarfile
from zipfile import ZipFile

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skfairgraph import GraphLinearClassifier
from skfairgraph.datasets import read_graph
from skfairgraph.exceptions import TableError, TableWarning

pytestmark = pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.TableWarning")

ROLES = {"label": "hired", "sensitive": "sex"}
N = 12


def make_network(names=int, kind=nx.Graph, *, weighted=True):
    rng, network = np.random.default_rng(0), kind()
    for n in range(N):
        network.add_node(names(n), age=20.5 + n, sex="fm"[n % 2], hired=n // 2 % 2)
    for start, end in nx.gnm_random_graph(N, 24, seed=1, directed=network.is_directed()).edges:
        weight = {"weight": int(rng.integers(1, 9)) / 2} if weighted else {}
        network.add_edge(names(start), names(end), **weight)
    return network


def people(network):
    return pd.DataFrame([{"id": key, **each} for key, each in network.nodes(data=True)])


def assert_has_edges_of(data, network, weight="weight"):
    graph, by_text = data.graph.whole, {str(each): each for each in network}
    order = [by_text[str(each)] for each in graph.node_ids]
    assert len(order) == len(network)
    assert_allclose(graph.A.toarray(), nx.to_numpy_array(network, order, weight=weight))


def with_people(network, edges, **options):
    return read_graph(people(network), edges, id="id", **ROLES, **options)


NAMES = pytest.mark.parametrize("names", [int, "user{}".format], ids=["numbers", "text"])
WEIGHTED = pytest.mark.parametrize("weighted", [True, False], ids=["weighted", "plain"])


def as_json(convert):
    return lambda network, path: path.write_text(json.dumps(convert(network)))


GRAPH_FILES = {
    "g.graphml": nx.write_graphml,
    "g.graphml.gz": nx.write_graphml,
    "g.xml": nx.write_graphml,
    "g.gml": nx.write_gml,
    "g.gexf": nx.write_gexf,
    "links.json": as_json(lambda network: nx.node_link_data(network, edges="links")),
    "edges.json": as_json(lambda network: nx.node_link_data(network, edges="edges")),
    "adjacency.json": as_json(nx.adjacency_data),
    "g.cyjs": as_json(nx.cytoscape_data),
}


@NAMES
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("name", GRAPH_FILES)
def test_a_graph_file_has_nodes_and_edges(tmp_path, name, kind, names):
    network, path = make_network(names, kind), tmp_path / name
    GRAPH_FILES[name](network, path)
    for data in (
        read_graph(path, **ROLES),
        read_graph(edges=path, **ROLES),
        read_graph(network, **ROLES),
        with_people(network, path),
    ):
        assert_has_edges_of(data, network)
        assert data.graph.directed == network.is_directed()
        assert data.graph.feature_names.tolist() == ["age"]
        assert data.graph.X[:, 0].tolist() == people(network)["age"].tolist()
        assert data.target.tolist() == people(network)["hired"].tolist()
        assert_has_edges_of(read_graph(path, encoder=data.encoder), network)


def as_table(convert, **options):
    return lambda network, path: convert(network).to_csv(path, **options)


EDGE_FILES = {
    "dicts.edgelist": nx.write_edgelist,
    "dicts.edgelist.gz": nx.write_edgelist,
    "weighted.txt": nx.write_weighted_edgelist,
    "multiline.adjlist": nx.write_multiline_adjlist,
    "g.net": nx.write_pajek,
    "list.csv": as_table(nx.to_pandas_edgelist),
    "bare.csv": as_table(nx.to_pandas_edgelist, index=False, header=False),
    "list.tsv.zip": as_table(nx.to_pandas_edgelist, sep="\t"),
    "list.xlsx": lambda network, path: nx.to_pandas_edgelist(network).to_excel(path),
    "list.json": lambda network, path: nx.to_pandas_edgelist(network).to_json(path),
    "list.parquet": lambda network, path: nx.to_pandas_edgelist(network).to_parquet(path),
    "polars.csv": lambda network, path: pl.from_pandas(nx.to_pandas_edgelist(network)).write_csv(
        path
    ),
    "matrix.csv": as_table(nx.to_pandas_adjacency),
    "matrix without an index.csv": as_table(nx.to_pandas_adjacency, index=False),
    "matrix.xlsx": lambda network, path: nx.to_pandas_adjacency(network).to_excel(path),
}


@pytest.mark.filterwarnings("ignore:Node attribute")  # Pajek holds only text
@NAMES
@WEIGHTED
@pytest.mark.parametrize("name", EDGE_FILES)
def test_edges_that_name_their_nodes(tmp_path, name, weighted, names):
    network, path = make_network(names, weighted=weighted), tmp_path / name
    EDGE_FILES[name](network, path)
    table = people(network)[::-1]
    data = read_graph(table, path, id="id", **ROLES)
    assert_has_edges_of(data, network)
    assert_has_edges_of(read_graph(table, path, encoder=data.encoder), network)
    assert_has_edges_of(read_graph(edges=path), network)


@NAMES
@pytest.mark.parametrize("name", ["g.adjlist", "g.txt"])
def test_adjacency_lists(tmp_path, name, names):
    network, path = make_network(names), tmp_path / name
    nx.write_adjlist(network, path)
    assert_has_edges_of(with_people(network, path), network, None)
    assert_has_edges_of(read_graph(edges=path), network, None)
    path.write_text("\n".join(nx.generate_adjlist(network, ",")))
    assert_has_edges_of(with_people(network, path), network, None)


MATRIX_FILES = {
    "a.mtx": scipy.io.mmwrite,
    "dense.mtx": lambda path, A: scipy.io.mmwrite(path, A.toarray()),
    "a.npz": sparse.save_npz,
    "a.npy": lambda path, A: np.save(path, A.toarray()),
    "marks.npy": lambda path, A: np.save(path, A.toarray() if A.max() > 1 else A.toarray() > 0),
    "a.mat": lambda path, A: scipy.io.savemat(path, {"A": A}),
    "a.txt": lambda path, A: np.savetxt(path, A.toarray()),
    "a.csv": lambda path, A: np.savetxt(path, A.toarray(), "%g", ","),
    "pandas.csv": lambda path, A: pd.DataFrame(A.toarray()).to_csv(path),
    "polars.csv": lambda path, A: pl.DataFrame(A.toarray(), orient="row").write_csv(path),
}


@WEIGHTED
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("name", MATRIX_FILES)
def test_matrices_go_by_position(tmp_path, name, kind, weighted):
    network, path = make_network("user{}".format, kind, weighted=weighted), tmp_path / name
    A = nx.to_scipy_sparse_array(network)
    MATRIX_FILES[name](path, A)
    assert_has_edges_of(with_people(network, path, directed=network.is_directed()), network)
    assert_allclose(read_graph(edges=path, directed=True).graph.A.toarray(), A.toarray())


def test_a_matrix_must_fit_the_table():
    network = make_network()
    A = nx.to_scipy_sparse_array(network)
    with pytest.raises(
        ValueError, match="11 by 11, and needs a row and a column for each of the 12"
    ):
        with_people(network, A[1:, 1:])
    with pytest.raises(ValueError, match="could follow the nodes' table or the nodes' ids"):
        read_graph(people(network)[::-1], A, id="id", **ROLES)


TRIO = pd.DataFrame({"id": [1, 2, 3], "x": [5, 6, 7], "sex": list("fmf"), "hired": [0, 1, 1]})
PATH, WEIGHTS = [[0, 1, 0], [1, 0, 1], [0, 1, 0]], [[0, 2, 0], [2, 0, 5], [0, 5, 0]]


@pytest.fixture
def links(tmp_path):
    """The matrix of the nodes 1, 2 and 3, from the text of their edges."""

    def read(text, name="edges.txt", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        data = read_graph(TRIO, tmp_path / name, **{"id": "id", **ROLES, **options})
        return data.graph.A.toarray().tolist()

    return read


DOCUMENTED = {
    "SNAP": (
        "# Undirected graph: x.txt\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
        PATH,
    ),
    "SNAP with times": ("1 2 1082040961\n2 3 1082155839\n", PATH),
    "SNAP as CSV": ("id_1,id_2\n1,2\n2,3\n", PATH),
    "KONECT": ("% sym unweighted\n% 2 3 3\n1 2 \n2 3 \n", PATH),
    "KONECT with weights and times": (
        "% sym posweighted\n1 2 2 1082040961\n2 3 5 1082155839\n",
        WEIGHTS,
    ),
    "KONECT with repeats": ("% sym positive\n1 2 1 10\n1 2 1 20\n2 3 5 30\n", WEIGHTS),
    "Gephi": (
        "Source,Target,Type,Id,Label,timeset,Weight\n1,2,Undirected,0,,,2\n2,3,Undirected,1,,,5\n",
        WEIGHTS,
    ),
    "Gephi's list": ("1;2\n2;3\n", PATH),
    "Gephi's matrix": (";1;2;3\n1;0;1;0\n2;1;0;1\n3;0;1;0\n", PATH),
    "GDF": (
        "nodedef>name VARCHAR\n1\n2\n3\n"
        "edgedef>node1 VARCHAR,node2 VARCHAR,weight DOUBLE\n1,2,2\n2,3,5\n",
        WEIGHTS,
    ),
    "Neo4j": (":START_ID,weight:float,:END_ID,:TYPE\n1,2,2,KNOWS\n2,5,3,KNOWS\n", WEIGHTS),
    "Neo4j with id spaces": (":TYPE,:END_ID(Person),:START_ID(Person)\nA,2,1\nA,3,2\n", PATH),
    "Matrix Market": (
        "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n",
        PATH,
    ),
    "an edge's own number first": ("id,sender,receiver\n1,1,2\n2,2,3\n", PATH),
    "NumPy's header": ("# source target day\n1 2 7\n2 3 9\n", PATH),
    "R": ('"from" "to"\n"1" 1 2\n"2" 2 3\n', PATH),
    "Pajek": ('*Vertices 3\n1 "1"\n2 "2"\n3 "3"\n*Arcs\n*Edges\n1 2 2\n2 3 5\n', WEIGHTS),
    "comments below a header": ("from,to\n1,2\n# one, two\n#three\n2,3\n", PATH),
    "a month": ("1,2,202103\n2,3,202101\n", PATH),
    "a year": ("1,2,2019\n2,3,2021\n", PATH),
    "a date": ("1,2,2021-03-14\n2,3,2021-04-01\n", PATH),
    "an amount that is not called a weight": ("from,to,amount\n1,2,2\n2,3,5\n", PATH),
}


@pytest.mark.parametrize("form", DOCUMENTED)
def test_the_forms_that_other_tools_document(links, form):
    text, expected = DOCUMENTED[form]
    assert links(text) == expected


def test_neo4j_exports_with_both_nodes_and_relationships(tmp_path):
    table, lines = tmp_path / "all.csv", tmp_path / "all.json"
    table.write_text(
        '"_id","_labels","x","sex","hired","_start","_end","_type"\n'
        '"1",":User","5","f","0",,,\n"2",":User","6","m","1",,,\n"3",":User","7","f","1",,,\n'
        ',,,,,"1","2","KNOWS"\n,,,,,"2","3","KNOWS"\n'
    )
    records = [
        {"type": "node", "id": str(row.pop("id")), "labels": ["User"], "properties": row}
        for row in TRIO.to_dict("records")
    ] + [
        {"type": "relationship", "id": a, "label": "KNOWS", "start": {"id": a}, "end": {"id": b}}
        for a, b in ["12", "23"]
    ]
    lines.write_text("\n".join(map(json.dumps, records)))
    for path in (table, lines):
        for data in (read_graph(path, **ROLES), read_graph(edges=path, **ROLES)):
            assert (data.graph.A.toarray().tolist(), data.graph.X[:, -1].tolist()) == (
                PATH,
                [5, 6, 7],
            )


def test_konect_counts_rows_from_one(links):
    assert links("% sym unweighted\n1 2\n2 3\n", id=None, drop="id") == PATH


@pytest.mark.parametrize(
    ("name", "pack"),
    [("e.gz", gzip.compress), ("e.bz2", bz2.compress), ("e.txt.xz", lzma.compress)],
)
def test_compressed_files(links, name, pack):
    assert links(pack(b"1 2\n2 3\n"), name) == PATH
    with pytest.raises(ValueError, match="cannot be unpacked"):
        links(pack(b"1 2\n2 3\n")[:-12], name)


def test_archives(tmp_path):
    for name, text in [("out.trio", "1 2\n2 3\n"), ("README.trio", "Notes"), ("other.csv", "")]:
        (tmp_path / name).write_text(text)
    with tarfile.open(tmp_path / "trio.tar.bz2", "w:bz2") as archive:
        for name in ("out.trio", "README.trio"):
            archive.add(tmp_path / name, f"trio/{name}")
    assert read_graph(edges=tmp_path / "trio.tar.bz2").graph.A.toarray().tolist() == PATH
    with ZipFile(tmp_path / "two.zip", "w") as archive:
        for name in ("out.trio", "other.csv"):
            archive.write(tmp_path / name, name)
    with pytest.raises(ValueError, match="holds 2 files"):
        read_graph(edges=tmp_path / "two.zip")


def test_ends_that_could_be_any_two_columns_are_asked_for(links):
    text = "ref,lender,guarantor\n3,1,2\n1,2,3\n"
    with pytest.raises(ValueError, match="source= and target="):
        links(text)
    assert links(text, source="lender", target="guarantor") == PATH
    assert links("3,1,2\n1,2,3\n", source=2, target=3) == PATH


def test_the_first_edges_columns_are_remembered():
    first = pd.DataFrame({"ref": [3, 1], "p": [1, 2], "q": [2, 3], "amount": [2, 5]})
    options = {"source": "p", "target": "q", "weight": "amount"}
    encoder = read_graph(TRIO, first, id="id", **ROLES, **options).encoder
    later = first[["amount", "q", "ref", "p"]]
    assert read_graph(TRIO, later, encoder=encoder).graph.A.toarray().tolist() == WEIGHTS
    with pytest.raises(ValueError, match="no weights, which were expected in the column 'amount'"):
        read_graph(TRIO, later.drop(columns="amount"), encoder=encoder)
    plain = read_graph(TRIO, first[["p", "q"]], id="id", **ROLES).encoder
    weighted = first[["p", "q"]].assign(weight=[2, 5])
    assert read_graph(TRIO, weighted, encoder=plain).graph.A.toarray().tolist() == PATH


def test_weights_in_one_direction_add_up(links):
    payments = "from,to,weight\n1,2,10\n1,2,20\n1,2,30\n2,1,45\n"
    assert links(payments)[0][1] == 60
    assert links(payments, directed=True)[:2] == [[0, 60, 0], [45, 0, 0]]
    assert links(payments, repeats="max")[0][1] == 45
    assert links(payments, weight=False)[0][1] == links("1 2\n1 2\n2 1\n")[0][1] == 1


@pytest.mark.parametrize("written", ["003", "0x3", "+3"])
def test_an_id_in_another_spelling_is_unknown(links, written):
    with pytest.raises(ValueError, match=r"row 2, column 2: '.*3' is not an id"):
        links(f"1 2\n2 {written}\n")


def test_a_direction_that_is_dropped_is_pointed_out(links):
    with pytest.warns(TableWarning, match="directed=True"):
        assert links("# Directed graph (each unordered pair is saved once)\n1 2\n2 3\n") == PATH
    mixed = "Source,Target,Type\n1,2,Directed\n2,3,Undirected\n"
    assert links(mixed, directed=True) == [[0, 1, 0], [0, 0, 1], [0, 1, 0]]


def test_an_undirected_file_stays_so_for_a_directed_model():
    encoder = read_graph(make_network(kind=nx.DiGraph), **ROLES).encoder
    assert_has_edges_of(read_graph(make_network(), encoder=encoder), make_network())


def test_an_index_that_the_edges_may_mean_is_asked_about():
    table, edges = TRIO.set_index("id").rename_axis(None), pd.DataFrame({"a": [1], "b": [2]})
    with pytest.raises(TableError, match="id='index'"):
        read_graph(table, edges, **ROLES)
    assert read_graph(table, edges, id="index", **ROLES).graph.A[0, 1] == 1
    assert read_graph(table, edges, drop="index", **ROLES).graph.A[1, 2] == 1


def test_edges_are_not_taken_for_nodes(tmp_path):
    for text in ("source,target\n1,2\n2,3\n", "1 2\n2 3\n"):
        (tmp_path / "e.csv").write_text(text)
        with pytest.raises(ValueError, match="pass it as edges="):
            read_graph(tmp_path / "e.csv")
    with pytest.raises(ValueError, match="'hired' needs a table of nodes"):
        read_graph(edges=tmp_path / "e.csv", label="hired")


def test_without_columns_a_model_learns_from_the_links():
    network = nx.planted_partition_graph(4, 100, 0.08, 0.004, seed=0)
    table = pd.DataFrame({"id": range(400), "sex": [0, 1] * 200, "hired": np.arange(400) // 200})
    edges = nx.to_pandas_edgelist(network)
    data = read_graph(table, edges, id="id", **ROLES)
    G, y, train = data.graph, data.target, np.arange(400) % 3 == 0
    model = GraphLinearClassifier().fit(G[train], y[train])
    assert model.score(G[~train], y[~train]) > 0.9
    again = read_graph(table[::-1], edges[::-1], encoder=data.encoder).graph
    assert_array_equal(model.predict(again)[::-1], model.predict(G))
    with pytest.raises(ValueError, match=r"no column to learn from.*no links"):
        read_graph(table, id="id", **ROLES)


MANY = pd.DataFrame({"id": range(300), "x": 1.0, "sex": [0, 1] * 150, "hired": [0, 1, 1] * 100})
RNG = np.random.default_rng(0)
ENDS = RNG.integers(0, 300, (2, 900))
LOG = {
    "p": ENDS[0],
    "q": ENDS[1],
    "day": np.sort(RNG.integers(1, 100, 900)),
    "age": RNG.integers(18, 80, 900),
    "count": RNG.integers(1, 5, 900),
    "stamp": 1_600_000_000 + RNG.permutation(900),
    "ref": np.arange(900) * 3 // 2,
    "channel": RNG.choice(["#general", "direct"], 900),
}


@pytest.fixture
def log(tmp_path):
    """Reads a log of the columns named, and checks that its links are those from p to q."""

    def read(columns, header=False, nodes=MANY, **options):
        table = pd.DataFrame(dict(enumerate(LOG[each] for each in columns.split())))
        table.to_csv(tmp_path / "log.csv", index=False, header=header and header.split())
        roles = {} if nodes is None else {"id": "id", **ROLES}
        data = read_graph(nodes, tmp_path / "log.csv", **roles, **options)
        ids, links = data.graph.node_ids, data.graph.A.tocoo()
        found = set(map(frozenset, zip(ids[links.row], ids[links.col], strict=True)))
        assert found == {frozenset(each) for each in ENDS.T if each[0] != each[1]}
        return data

    return read


@pytest.mark.parametrize(
    ("columns", "header"),
    [
        ("p q count", "column_0 column_1 column_2"),
        ("p q age age", "nameOrig nameDest sender_age receiver_age"),
        ("day p q age", "day sender receiver amount"),
        ("channel p q", "channel sender receiver"),
        ("stamp p q", False),
        ("p q age", False),
    ],
)
def test_logs_whose_ends_are_plain(log, columns, header):
    log(columns, header)


@pytest.mark.parametrize(
    ("columns", "header", "nodes"),
    [
        ("p q day age", "user friend day_start day_end", MANY),
        ("day p q", False, MANY),
        ("p count q", False, MANY),
        ("stamp p q", False, None),
        ("ref p q", False, None),
    ],
)
def test_logs_whose_ends_are_in_doubt(log, columns, header, nodes):
    with pytest.raises(ValueError, match="could be the ends"):
        log(columns, header, nodes)
    source, target = (columns.split().index(each) + 1 for each in "pq")
    log(columns, header, nodes, source=source, target=target)


def test_a_later_log_that_lacks_the_first_ones_columns(log):
    encoder = log("day p q age", "day p q sum", source="p", target="q", weight="sum").encoder
    with pytest.raises(ValueError, match="lacks the columns 'p' and 'q'"):
        log("day p q age", encoder=encoder)
    with pytest.raises(ValueError, match="expected in the column 'sum'"):
        log("p q age", "p q weight", encoder=encoder)
    with pytest.raises(ValueError, match="has no weights"):
        log("p q stamp", encoder=log("p q count").encoder)


def test_a_square_list_stays_a_list():
    edges = np.array([[0, 1, 2, 3, 4], [1, 2, 3, 4, 0], *[[1] * 5] * 3]).T
    first = read_graph(MANY[:5], edges, source=1, target=2, **ROLES)
    assert read_graph(MANY[:5], edges, encoder=first.encoder).graph.A.nnz == first.graph.A.nnz == 10


def test_a_graph_files_own_numbers_do_not_stand_in_for_an_unknown_id(tmp_path):
    nx.write_gml(nx.path_graph([7, 8, 999]), tmp_path / "g.gml")
    with pytest.raises(ValueError, match="'999' is not an id"):
        read_graph(MANY, tmp_path / "g.gml", id="id", **ROLES)
    nx.write_gml(nx.path_graph([997, 998]), tmp_path / "g.gml")
    with pytest.raises(ValueError, match="'997' is not an id"):
        read_graph(MANY, tmp_path / "g.gml", id="id", **ROLES)
    network = nx.Graph([(0, 1)])
    network.add_nodes_from([(0, {"key": 2}), (1, {"key": 0}), (2, {"key": 1})])
    table = MANY.rename(columns={"id": "key"})
    assert read_graph(table, network, id="key", **ROLES).graph.A[2, 0] == 1


@pytest.mark.parametrize("write", [nx.write_adjlist, nx.write_edgelist])
def test_names_with_spaces(tmp_path, write):
    network = make_network("Ann Lee {}".format, weighted=write is nx.write_edgelist)
    write(network, tmp_path / "g.txt", delimiter=",")
    assert_has_edges_of(read_graph(edges=tmp_path / "g.txt"), network)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Ann Lee Bo {}\n", "If ids hold spaces"),
        ("source,target\n1,2\n2,NULL\n", "seems to mean an empty cell"),
        ("a;b;c\nb;c;d\n", "layout='neighbours'"),
        ("boss,clerk,from,to\nAnn,Bo,2001,2004\n", "could be the ends"),
        ('*Vertices 2\n1 "a"\n2 "b"\n*Edgeslist\n1 2 2\n', r"either \*Arcs or \*Edges"),
        ('*Vertices 2\n1 "a"\n2 "a"\n*Edges\n1 2\n', "have one name"),
        ('{"nodes": [{"id": 1}], "links": [{"source": 1, "target": 2}]}', "not one of its nodes"),
    ],
)
def test_edges_alone_that_would_be_misread(tmp_path, text, message):
    (tmp_path / "g.txt").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_graph(edges=tmp_path / "g.txt")


def test_the_header_that_pandas_makes_up(tmp_path):
    pd.DataFrame([(5, 6), (6, 7)]).to_csv(tmp_path / "e.csv")
    assert read_graph(MANY, tmp_path / "e.csv", **ROLES).graph.A.indices.tolist() == [6, 5, 7, 6]
    pd.DataFrame([(5, 6), (6, 7)]).to_csv(tmp_path / "e.csv", index=False)
    with pytest.warns(TableWarning, match="If pandas wrote it as a header"):
        read_graph(MANY, tmp_path / "e.csv", **ROLES)
    first = read_graph(MANY, tmp_path / "e.csv", source="0", target="1", **ROLES)
    assert read_graph(MANY, tmp_path / "e.csv", encoder=first.encoder).graph.A.nnz == 4


@pytest.mark.parametrize("layout", [None, "neighbours"])
def test_a_stray_quote_among_neighbours_is_named(tmp_path, layout):
    lines = list(nx.generate_adjlist(nx.path_graph(30_000)))
    lines[5] = '5 "6'
    (tmp_path / "g.adjlist").write_text("\n".join(lines))
    with pytest.raises(ValueError, match=r"row 6.*never closed"):
        read_graph(edges=tmp_path / "g.adjlist", layout=layout)
