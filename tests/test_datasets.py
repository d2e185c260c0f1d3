import hashlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from skfairgraph.datasets import (
    _download,
    _files,
    fetch_german,
    fetch_pokec,
    make_biased_graph,
    make_csbm_s,
    make_dpah,
    similarity_graph,
)
from skfairgraph.metrics import edge_homophily, node_homophily


@pytest.mark.parametrize(
    ("name", "shape", "n_edges", "h_y", "h_s", "split", "first"),
    [
        ("german", (1000, 27), 21_742, 0.587, 0.805, [100, 250, 250], [953, 963, 642]),
        ("bail", (18_876, 18), 311_870, 0.775, 0.522, [100, 4719, 4719], [17486, 531, 14714]),
        ("credit", (30_000, 13), 137_377, 0.642, 0.879, [6000, 7500, 7500], [27473, 8948, 22699]),
        ("nba", (403, 95), 10_621, None, 0.724, [62, 110, 141], [42, 345, 401]),
    ],
)
def test_the_published_counts(name, shape, n_edges, h_y, h_s, split, first, benchmark_graph):
    data = benchmark_graph(name)
    whole = data.graph.whole
    assert (whole.shape, whole.A.nnz // 2) == (shape, n_edges)
    assert round(edge_homophily(whole), 3) == h_s
    assert h_y is None or round(edge_homophily(data.graph, data.target), 3) == h_y
    assert [len(data[part]) for part in ("train", "val", "test")] == split
    assert len({*data.train, *data.val, *data.test}) == sum(split)
    assert data.graph[data.train].nodes[:3].tolist() == first


@pytest.mark.parametrize(("sensitive", "base_rates"), [("race", [12, 26]), ("sex", [10, 29])])
def test_income(sensitive, base_rates, benchmark_graph):
    data = benchmark_graph("income", sensitive)
    G, y = data.graph, data.target
    assert (len(G), G.A.nnz // 2, len(data.train)) == (14_821, 42_831, 7410)
    assert sorted(round(100 * y[G.s == group].mean()) for group in (0, 1)) == base_rates
    assert sensitive not in G.feature_names


@pytest.mark.parametrize(
    ("school", "counts"),
    [("Amherst41", (2235, 1853, 90_954)), ("Johns Hopkins55", (5180, 4291, 186_586))],
)
def test_facebook100(school, counts, benchmark_graph):
    data = benchmark_graph("facebook100", school)
    G = data.graph
    assert (len(G.whole), len(G), G.whole.A.nnz // 2) == counts
    assert (set(data.target), set(G.s)) == (set(range(2004, 2010)), {1, 2})
    assert sorted([*data.train, *data.val, *data.test]) == list(range(len(G)))


@pytest.mark.parametrize(
    ("name", "counts"), [("cora", (2708, 1433, 5278, 7)), ("citeseer", (3312, 3703, 4536, 6))]
)
def test_citations(name, counts, benchmark_graph):
    data = benchmark_graph(name)
    assert (*data.graph.shape, data.graph.A.nnz // 2, len(set(data.graph.s))) == counts
    assert_array_equal(data.graph.s, data.target)


def test_pokec_on_a_made_up_file(tmp_path, monkeypatch):
    heading = "user_id,public,completion_percentage,gender,region,AGE,I_am_working_in_field,a\n"
    rows = [f"{100 - n},1,50,{n % 2},{n // 12},{20 + n},{n % 6 - 1},0\n" for n in range(24)]
    files = {
        "pokec/region_job_2.csv": (heading + "".join(rows)).encode(),
        "pokec/region_job_2_relationship.txt": b"100\t98\n98\t100\n77\t99\n",
    }
    (tmp_path / "pokec").mkdir()
    for path, content in files.items():
        (tmp_path / path).write_bytes(content)
        blob_id = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
        monkeypatch.setitem(_files._CHECKSUMS, path, blob_id)
    data = fetch_pokec("n", data_home=tmp_path, download_if_missing=False)
    assert data.target.tolist() == [0, 1, 1, 1, 1] * 4
    assert [len(data[part]) for part in ("train", "val", "test")] == [2, 2, 16]
    assert data.graph.whole.shape == (24, 5)
    assert np.argwhere(np.triu(data.graph.whole.A.toarray())).tolist() == [[0, 2], [1, 23]]


def test_only_a_whole_and_correct_download_is_kept(tmp_path, monkeypatch):
    source, home = tmp_path / "source", tmp_path / "home"
    url = f"file://localhost{source.as_uri().removeprefix('file://')}"
    remote = _download.RemoteFile("a/b.csv", url, hashlib.sha256(b"right").hexdigest())

    def fetch(content):
        source.write_bytes(content)
        return remote.fetch(home, download_if_missing=True)

    def interrupted(url, folder, name):
        (folder / name).write_bytes(b"ri")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(_download, "fetch_file", interrupted)
        with pytest.raises(KeyboardInterrupt):
            fetch(b"right")
    with pytest.raises(OSError, match="wrong checksum"):
        fetch(b"wrong")
    assert list((home / "a").iterdir()) == []
    (home / "a/b.csv").write_bytes(b"damaged")
    assert fetch(b"right").read_bytes() == b"right"
    assert fetch(b"not read again").read_bytes() == b"right"


def test_without_a_network_the_error_says_what_to_put_where(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr(_download, "fetch_file", offline)
    monkeypatch.setenv("SKFAIRGRAPH_DATA", str(tmp_path))
    with pytest.raises(OSError, match=r"Get https://\S+/german\.csv") as error:
        fetch_german()
    assert str(tmp_path / "german" / "german.csv") in str(error.value)


@pytest.mark.parametrize("threshold", [0.5, 0.8])
def test_similarity_graph_follows_the_formula(threshold):
    X = np.random.default_rng(0).integers(
        9, size=(1300, 4)
    )  # whole numbers, so that there are ties
    similarity = 1 / (1 + cdist(X, X))
    np.fill_diagonal(similarity, 0)
    expected = similarity > threshold * similarity.max(axis=1, keepdims=True)
    assert_array_equal(similarity_graph(X, threshold).toarray(), expected | expected.T)


def test_a_similarity_graph_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match="Raise threshold"):
        similarity_graph(np.zeros((20_000, 2)), 0.7)


def test_csbm_s():
    G, y = make_csbm_s(4000, h_y=0.3, h_s=0.85, degree=20, rho=0.2, delta_y=2, random_state=0)
    assert (G.A.sum(axis=0) == 20).all()
    assert_allclose(node_homophily(G, y), 0.3)
    assert_allclose(node_homophily(G), 0.85)
    assert (y.mean(), G.s.mean(), np.corrcoef(y, G.s)[0, 1]) == pytest.approx((0.5, 0.5, 0.2))
    for column, kind, distance in [(0, y, 2), (1, G.s, 0.25)]:
        means = [G.X[kind == each, column].mean() for each in (0, 1)]
        assert means == pytest.approx([-distance / 2, distance / 2], abs=0.07)
    with pytest.raises(ValueError, match="lower degree"):
        make_csbm_s(100, h_y=0.9, h_s=0.9)


def test_the_biased_graph_has_what_was_asked_for():
    G, y = make_biased_graph(
        20_000, base_rate_gap=0.3, group_pull=0.6, label_pull=0, random_state=0
    )
    assert y[G.s == 1].mean() - y[G.s == 0].mean() == pytest.approx(0.3, abs=0.02)
    assert edge_homophily(G) == pytest.approx(0.8, abs=0.01)
    distance = np.linalg.norm(G.X[y == 1, :4].mean(axis=0) - G.X[y == 0, :4].mean(axis=0))
    assert distance == pytest.approx(1.5, abs=0.05)


@pytest.mark.parametrize(
    ("h_majority", "h_minority", "between"),
    [
        (0.2, 0.2, 0.791),
        (0.2, 0.8, 0.683),
        (0.5, 0.5, 0.419),
        (0.8, 0.2, 0.304),
        (0.8, 0.8, 0.195),
        (1, 1, 0),
    ],
)
def test_dpah_edges(h_majority, h_minority, between):
    graphs = [
        make_dpah(h_majority=h_majority, h_minority=h_minority, random_state=seed)[0]
        for seed in range(5)
    ]
    assert {(G.A.nnz, G.s.sum()) for G in graphs} == {(29_970, 300)}
    assert 1 - np.mean([edge_homophily(G) for G in graphs]) == pytest.approx(between, abs=0.04)


def test_dpah_attributes():
    G, income = make_dpah(5000, h_majority=0.5, h_minority=0.5, degree=2, random_state=0)
    rates = [each[G.s == group].mean() for each in (income, G.X[:, 0]) for group in (0, 1)]
    assert rates == pytest.approx([0.9, 0.1, 0.7, 0.3], abs=0.03)
    again, _ = make_dpah(5000, h_majority=0.5, h_minority=0.5, degree=2, random_state=0)
    assert (again.A != G.A).nnz == 0
