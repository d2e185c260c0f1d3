from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skfairgraph.datasets import get_data_home, read_graph
from skfairgraph.exceptions import TableWarning

pytestmark = pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.TableWarning")

NODES = """id,income,city,owns,sex,hired
30,1200.5,Zürich,yes,f,Yes
10,,Bern,no,m,No
20,80.25,Zürich,no,f,
40,3.5,,yes,m,Yes
"""
EDGES = "source,target,weight\n10,20,0.5\n20,30,2\n"
NAMES = ["income", "income (empty)", "city=bern", "city=zürich", "city (empty)", "owns"]
X = [[1200.5, 0, 0, 1, 0, 1], [80.25, 1, 1, 0, 0, 0], [80.25, 0, 0, 1, 0, 0], [3.5, 0, 0, 0, 1, 1]]
A = [[0, 0, 2, 0], [0, 0, 0.5, 0], [2, 0.5, 0, 0], [0, 0, 0, 0]]


@pytest.fixture
def read(tmp_path):
    def from_texts(nodes=NODES, edges=EDGES, saved_as="utf-8", **options):
        paths = []
        for name, text in [("nodes.csv", nodes), ("edges.txt", edges)]:
            paths.append(None if text is None else tmp_path / name)
            if text is not None:
                paths[-1].write_bytes(text.encode(saved_as))
        return read_graph(*paths, **{"label": "hired", "sensitive": "sex", "id": "id", **options})

    return from_texts


def assert_is_the_sample(data):
    whole = data.graph.whole
    assert whole.feature_names.tolist() == NAMES
    assert (whole.X.tolist(), whole.A.toarray().tolist()) == (X, A)
    assert (whole.node_ids.tolist(), whole.s.tolist()) == ([30, 10, 20, 40], list("fmfm"))
    assert (data.graph.nodes.tolist(), data.target.tolist()) == ([0, 1, 3], ["Yes", "No", "Yes"])


SAVINGS = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "windows": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "title": lambda text: "Staff list, 2026\n\n" + text,
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n", 2) + " \n",
    "spaces": lambda text: text.replace(",", " , "),
    "trailing commas": lambda text: text.replace("\n", ",,\n"),
    "one long row": lambda text: text.rstrip() + ",,\n",
    "quotes": lambda text: text.replace(",20", ',"20"').replace("1200.5", '"1,200.5"'),
    "case": lambda text: text.replace("20,80.25,Zürich,no", "20,80.25,ZÜRICH,NO").replace(
        "hired", "Hired"
    ),
    "float ids": lambda text: text.replace("10,", "10.0,").replace(",30,", ",3.0e+01,"),
    "repeated header": lambda text: text + text.split("\n")[0],
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_as_people_save_it(read, saving):
    assert_is_the_sample(read(SAVINGS[saving](NODES), SAVINGS[saving](EDGES)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert_is_the_sample(read(saved_as=encoding))
    assert_is_the_sample(read(saved_as=encoding, encoding=encoding))


def test_utf_16_without_its_mark_must_be_named(read):
    with pytest.raises(ValueError, match="encoding='utf-16-le'"):
        read(saved_as="utf-16-le")
    assert_is_the_sample(read(saved_as="utf-16-le", encoding="utf-16-le"))


@pytest.mark.parametrize(
    "edges",
    [
        "10 20 0.5\n20 30 2\n",
        "# 4 nodes, 2 edges\n  10   20\t0.5 # first\n#\n20 30 2",
        "weight,to,from\n0.5,20,10\n2,30,20\n",
        ",a,b,Weight\n0,10,20,0.5\n1,20,30,2\n",
        EDGES + "30,20,1\n40,40,9\n",
    ],
)
def test_edge_lists(read, edges):
    assert_is_the_sample(read(edges=edges))


@pytest.mark.parametrize("suffix", [None, ".xlsx", ".parquet"])
def test_frames_workbooks_and_parquet(read, tmp_path, suffix):
    read()
    sources = [pd.read_csv(tmp_path / name) for name in ("nodes.csv", "edges.txt")]
    for place, frame in enumerate(sources if suffix else []):
        sources[place] = tmp_path / f"{place}{suffix}"
        save = frame.to_parquet if suffix == ".parquet" else partial(frame.to_excel, startrow=2)
        save(sources[place], index=False)
    assert_is_the_sample(read_graph(*sources, label="hired", sensitive="sex", id="id"))


@pytest.mark.parametrize(
    "ids",
    [
        [9007199254740992, 9007199254740993, 5],
        [9999999999999999998, 9999999999999999999, 5],
        ["007", "7", "#1"],
    ],
)
def test_ids_stay_exact(read, ids):
    nodes = "id,x,sex,hired\n" + "".join(f"{id},{n},{n % 2},{n % 2}\n" for n, id in enumerate(ids))
    graph = read(nodes, f"{ids[2]},{ids[0]},1.5\n{ids[0]},{ids[1]},0.5\n").graph
    assert list(map(str, graph.node_ids)) == list(map(str, ids))
    assert graph.A.toarray().tolist() == [[0, 0.5, 1.5], [0.5, 0, 0], [1.5, 0, 0]]


def test_without_an_id_the_edges_are_row_numbers(read):
    assert read(edges="1 2 .5\n2 0 2\n", id=None, drop="id").graph.whole.A.toarray().tolist() == A
    with pytest.raises(ValueError, match="looks like ids"):
        read(id=None)
    with pytest.raises(ValueError, match=r"row 2, column 2: '4' is not a row number from 0 to 3"):
        read(edges="1 2\n3 4\n", id=None, drop="id")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": EDGES + "\n20,99,1\n"}, r"edges.txt, row 5, column 'target': '99' is not an id"),
        ({"edges": "98,99\n10,20\n"}, r"row 1, column 1: '98' is not an id"),
        ({"edges": EDGES + ",10,1\n"}, r"row 4, column 'source': '' is blank"),
        ({"edges": EDGES + "10,30,-5\n"}, r"row 4, column 'weight': '-5' is not a weight"),
        ({"edges": EDGES + "10\n"}, "row 4 has 1 cells"),
        ({"edges": EDGES + "10,1.23457E+18,1\n"}, "long id, rounded"),
        ({"edges": ""}, "edges.txt is empty"),
        (
            {"nodes": NODES.replace("40,", "10,")},
            r"nodes.csv, row 5, column 'id': '10' is repeated.*row 3",
        ),
        ({"nodes": NODES.replace("40,", ",")}, r"row 5, column 'id': '' is blank"),
        (
            {"nodes": NODES.replace("3.5", "3.5O")},
            r"row 5, column 'income': '3.5O' is not a number",
        ),
        ({"nodes": NODES.replace("3.5", "3,5")}, "row 5 has 7 cells"),
        ({"nodes": NODES.replace("city", "owns")}, "2 columns named 'owns'"),
        (
            {"nodes": "id;x;sex;hired\n10;1.234;f;0\n20;5;m;1\n30;7;m;1"},
            r"'1.234' could have.*decimal=",
        ),
        (
            {"nodes": "id,x,sex,hired\n10,1,f,0\n20,5,m,1\n30,7,m,-1"},
            r"row 4.*ambiguous.*unlabelled=-1",
        ),
        ({"nodes": ""}, "has no rows"),
        ({"label": "hird"}, "no column 'hird'. Did you mean 'hired'"),
        ({"label": "income"}, "looks like a measurement"),
    ],
)
def test_mistakes_are_named(read, change, message):
    with pytest.raises(ValueError, match=message):
        read(**change)


def test_numbers_as_people_type_them(read):
    cells = ["€ 1.200,50", "(3,5)", "−7", "12 %", "1 000", "n/a"]
    rows = "".join(f"{n};{cell};1.234;{n % 2};{n % 2}\n" for n, cell in enumerate(cells))
    graph = read("id;x;y;sex;hired\n" + rows, None).graph
    assert graph.X.T.tolist() == [[1200.5, -3.5, -7, 0.12, 1000, 0.12], [0] * 5 + [1], [1234] * 6]


def test_new_data_is_read_in_the_same_way(read):
    first = read(include_sensitive=True)
    with pytest.warns(TableWarning, match="'Basel'"):
        new = read(
            "OWNS,city,id,income,sex\nNo,Basel,7,,F\nTRUE,,8,5,f\n", None, encoder=first.encoder
        )
    assert new.graph.X.tolist() == [[80.25, 1, 0, 0, 0, 0, 1, 0], [5, 0, 0, 0, 1, 1, 1, 0]]
    assert (new.target, new.graph.s.tolist()) == (None, ["f", "f"])
    with pytest.raises(ValueError, match="no column 'income'"):
        read("id,city,owns\n1,Bern,no\n", None, encoder=first.encoder)


def test_similar_rows_are_linked_in_new_data_too():
    table = pd.DataFrame(
        {"x": [0, 1, 100, 101], "y": [0, 0, 9e9, 9e9], "s": [0, 1] * 2, "label": [0, 1] * 2}
    )
    data = read_graph(table, label="label", sensitive="s", similarity=0.9)
    assert data.graph.A.indices.tolist() == [1, 0, 3, 2]
    assert read_graph(table[::-1], encoder=data.encoder).graph.A.indices.tolist() == [1, 0, 3, 2]


def test_too_many_groups_are_refused():
    table = pd.DataFrame({"x": 1, "s": [f"text {n}" for n in range(3000)], "y": [0, 0, 1] * 1000})
    with pytest.raises(ValueError, match="3,000 groups"):
        read_graph(table, label="y", sensitive="s")


def test_the_raw_benchmark_files(benchmark_graph):
    german, nba, home = benchmark_graph("german"), benchmark_graph("nba"), get_data_home()
    benchmark_graph("bail")
    files = home / "german/german.csv", home / "german/german_edges.txt"
    data = read_graph(*files, label="GoodCustomer", sensitive="Gender")
    assert (data.graph.A != german.graph.A).nnz == 0
    assert_array_equal(data.target, 2 * german.target - 1)
    assert not data.notes

    files = home / "nba/nba.csv", home / "nba/nba_relationship.txt"
    data = read_graph(*files, label="SALARY", sensitive="country", id="user_id", unlabelled=-1)
    assert (data.graph.whole.A != nba.graph.whole.A).nnz == 0
    assert_allclose(data.graph.X, nba.graph.X)
    assert_array_equal(data.target, nba.target)

    with pytest.warns(TableWarning, match="'TIME' gives the label away") as caught:
        read_graph(home / "bail/bail.csv", label="RECID", sensitive="WHITE")
    assert len(caught) == 1


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    st.permutations(range(6)), st.lists(st.tuples(*[st.integers(0, 5)] * 2), min_size=1, max_size=9)
)
def test_reordering_the_rows_reorders_the_graph(order, edges):
    nodes = pd.DataFrame(
        {
            "id": list("uvwxyz"),
            "x": range(6),
            "c": list("pqppqr"),
            "s": [0, 1] * 3,
            "y": [0, 0, 1] * 2,
        }
    )
    links = pd.DataFrame(nodes["id"].to_numpy()[np.array(edges)], columns=["source", "target"])
    usual, reordered = (
        read_graph(each, links, label="y", sensitive="s", id="id", directed=True).graph
        for each in (nodes, nodes.iloc[order])
    )
    assert_array_equal(reordered.X, usual[order].X)
    assert_array_equal(reordered.A.toarray(), usual[order].A.toarray())
    assert_array_equal(reordered.s, usual[order].s)


def test_numbered_groups_must_be_called_categorical():
    table = pd.DataFrame({"x": range(60), "region": [*range(30)] * 2, "y": [0, 1, 1] * 20})
    with pytest.raises(ValueError, match="'region' looks continuous"):
        read_graph(table, label="y", sensitive="region")
    first = read_graph(table, label="y", sensitive="region", categorical="region")
    assert read_graph(table, encoder=first.encoder).graph.s[:3].tolist() == ["0", "1", "2"]


def test_minus_one_among_the_groups():
    table = pd.DataFrame({"x": np.arange(9) % 4, "s": [-1, 0, 1] * 3, "y": [0, 1] * 4 + [0]})
    with pytest.raises(ValueError, match=r"'s' has -1.*empty cell.*categorical"):
        read_graph(table, label="y", sensitive="s")
    assert set(read_graph(table, label="y", sensitive="s", categorical="s").graph.s) == {
        "-1",
        "0",
        "1",
    }
    encoder = read_graph(table[table.s >= 0], label="y", sensitive="s").encoder
    with pytest.warns(UserWarning, match="read as a group"):  # a saved model must still predict
        assert read_graph(table, encoder=encoder).graph.s.tolist() == table.s.tolist()
