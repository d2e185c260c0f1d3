"""Large graphs, start-up, workers and clusters: what can be asserted without a clock."""

import os
import subprocess
import sys
import threading
import tracemalloc
from functools import partial

import joblib
import numpy as np
import pytest
import torch
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import Pipeline

from skfairgraph import (
    FairESTTransformer,
    FairGNNClassifier,
    FairGNNClassifierCV,
    Graph,
    NodeFeatures,
    compare,
    on_cluster,
)
from skfairgraph._graph import arrays, outliers, threads
from skfairgraph._methods.fairest import transformer as fairest
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import (
    attribute_bias,
    delta_sp,
    fairness_scores,
    instability,
    structural_bias,
)
from skfairgraph.nn import _aggregates, _reader, _scaling

pytestmark = pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.ConstantPredictionWarning")

G, y = make_biased_graph(600, random_state=0)
PIPELINE = Pipeline(
    [
        ("balance", FairESTTransformer(random_state=0)),
        ("clf", FairGNNClassifier(max_epochs=8, random_state=0)),
    ]
)
GRID = {"balance__k": [1, 2], "clf__lam": [0.1, 1, 10]}


@pytest.mark.parametrize(
    "code",
    [
        "import skfairgraph.metrics",
        "from skfairgraph.__main__ import main\ntry: main(['--help'])\nexcept SystemExit: pass",
    ],
)
def test_torch_is_not_loaded_until_it_is_needed(code):
    subprocess.run(
        [sys.executable, "-c", f"{code}\nimport sys; assert 'torch' not in sys.modules"], check=True
    )


def test_compiled_code_is_cached():
    code = (
        "from skfairgraph import FairESTTransformer\n"
        "from skfairgraph._methods.fairest.sweep import sweep\n"
        "FairESTTransformer().fit(([[0]] * 4, [(0, 1), (1, 2), (2, 3)], list('aabb')))\n"
        "print(len(sweep.dispatcher.stats.cache_hits))"
    )
    runs = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    assert runs[1] == "1\n"


@pytest.mark.parametrize(
    "fault",
    ["_CacheLocator.ensure_cache_path", "IndexDataCacheFile._open_for_write"],
    ids=["nowhere to write", "full disk"],
)
def test_compiled_code_runs_without_its_cache(fault, tmp_path):
    code = (
        "import sys; from numba.core import caching\n"
        "def fail(*_): raise OSError('no space')\n"
        f"caching.{fault} = fail\n"
        "from skfairgraph import FairESTTransformer, datasets\n"
        "print(FairESTTransformer().fit(datasets.make_biased_graph(50)[0]).n_iter_ > 0)"
    )
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"True\n"
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.fixture(scope="module")
def words():
    """Sparse features of 20,000 × 50,000, on a graph in which every node is linked to a hub."""
    graph, labels = make_biased_graph(20_000, degree=2, random_state=0)
    X = sparse.random_array(
        (20_000, 50_000), density=2e-4, format="csr", random_state=np.random.default_rng(0)
    )
    star = sparse.coo_array(
        (np.ones(20_000), (np.arange(20_000), np.zeros(20_000, int))), graph.A.shape
    )
    return Graph(X, graph.A + star, graph.s), labels


def test_wide_sparse_features_near_a_hub_take_linear_memory(words):
    graph, labels = words
    model = FairGNNClassifier("sgc", n_layers=2, max_epochs=1, random_state=0)
    tracemalloc.start()
    model.fit(graph, labels).predict(graph)
    assert attribute_bias(graph) > 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**28  # a dense X has 8 GB
    for action in (structural_bias, partial(instability, model), NodeFeatures(2).fit_transform):
        with pytest.raises(ValueError, match="limit is"):
            action(graph)


def test_the_bias_of_wide_sparse_features_is_that_of_dense_ones():
    X = sparse.random_array((600, 8000), density=0.002, format="csr", random_state=0)
    for measure in (attribute_bias, structural_bias):
        assert measure((X, G.A, G.s)) == pytest.approx(measure((X.toarray(), G.A, G.s)))


def test_labels_that_are_ids_are_refused():
    ids = np.arange(30_000)
    with pytest.raises(ValueError, match=r"30,000 classes.*limit"):
        delta_sp(ids, ids, sensitive_features=ids % 2)


def test_one_seed_gives_one_model_whatever_n_jobs_is():
    # A new process, because a test worker has one thread, and this is about having several.
    code = (
        "import torch; torch.set_num_threads(2)\n"
        "from skfairgraph import *; from skfairgraph import datasets\n"
        "G, y = datasets.make_biased_graph(6000, n_features=100, random_state=0)\n"
        "network = FairGNNClassifier('sage', lam=0, hidden_size=64, max_epochs=4)\n"
        "candidates = [network, GraphLinearClassifier(), GraphTreesClassifier(max_iter=5)]\n"
        "options = {'cv': 2, 'infer_groups': False, 'random_state': 0}\n"
        "model = FairGNNClassifierCV(candidates=candidates, **options)\n"
        "a, b = (model.set_params(n_jobs=n).fit(G, y).predict_proba(G) for n in (None, 2))\n"
        "assert (a == b).all() and torch.get_num_threads() == 2"
    )
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


@pytest.mark.parametrize(("encoder", "n_layers"), [("gcn", 1), ("sage", 2), ("gat", 1)])
def test_a_few_nodes_cost_their_neighbourhoods(encoder, n_layers):
    model = FairGNNClassifier(encoder, n_layers=n_layers, max_epochs=2, lam=0).fit(G, y)
    large, _ = make_biased_graph(200_000, degree=4, random_state=0)
    model.predict(large[[0]])  # checks the graph and sums its degrees, once
    tracemalloc.start()
    few = model.predict_proba(large[[5, 70_000]])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000  # less than a byte a node
    assert_allclose(few, model.predict_proba(large)[[5, 70_000]], atol=1e-9)


def test_memory_mapped_features_are_not_copied(tmp_path):
    np.save(tmp_path / "X.npy", G.X)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    mapped, held = Graph(X, G.A, G.s), Graph(*G)
    assert np.shares_memory(mapped.X, X)
    assert_array_equal(*(PIPELINE.fit(each, y).predict_proba(each) for each in (mapped, held)))


@pytest.mark.parametrize(("encoder", "n_layers"), [("sage", 1), ("gin", 1), ("sgc", 2)])
def test_a_graph_that_is_read_in_parts_gives_the_same_model(encoder, n_layers, monkeypatch):
    groups = np.where(np.arange(600) % 7, G.s, np.nan)
    rare = np.arange(600) == 599
    X = np.column_stack([G.X, rare, rare + 2.0 * (np.arange(600) == 300)])
    model = clone(PIPELINE).set_params(clf__encoder=encoder, clf__n_layers=n_layers)
    monkeypatch.setattr(outliers, "_SAMPLED_ROWS", 100)

    def fit():
        graph = Graph(X, G.A, groups)
        return model.fit(graph, y).predict_proba(graph), model[0].homophily_

    whole = fit()
    monkeypatch.setattr(arrays, "CELLS_AT_ONCE", 200)
    monkeypatch.setattr(_aggregates, "MAX_BYTES", 0)
    monkeypatch.setattr(_reader, "CELLS_AT_ONCE", 25 * 32)
    monkeypatch.setattr(threads, "_count_threads", lambda: 2)
    in_parts = fit()
    assert_allclose(in_parts[0], whole[0], atol=1e-5)
    assert_array_equal(in_parts[1], whole[1])


def test_parts_are_summed_in_turn_once_the_main_thread_has_ended(monkeypatch):
    monkeypatch.setattr(threads, "_count_threads", lambda: 2)
    monkeypatch.setattr(threads, "main_thread", threading.Thread)  # one that is not alive
    assert (
        threads.sum_in_threads(lambda _: threading.get_ident(), range(5))
        == 5 * threading.get_ident()
    )


def test_a_column_is_two_valued_only_if_the_rows_outside_the_sample_agree():
    X = np.array([[0, 0, 0, 0], [1, 1, 0, 1], [1, 2, 5, 2], [0, 1, 0, 1.0]])
    ends, is_two_valued = _scaling._ends_of_two_valued(X, sample=X[:2])
    assert is_two_valued.tolist() == [True, False, True, False]
    assert ends[:, is_two_valued].tolist() == [[0, 0], [1, 5]]


def test_a_search_repeats_no_edit_and_no_aggregation(monkeypatch):
    calls = []

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: calls.append(name) or original(*args))

    count(fairest._Balancing, "_run")
    count(fairest, "follow_groups")
    count(_aggregates, "_multiply")
    GridSearchCV(PIPELINE, GRID, cv=3).fit(Graph(*G), y)
    # One set of sweeps, an edit for each k, and an aggregation of each edit and of the original.
    assert [calls.count(name) for name in ("_run", "follow_groups", "_multiply")] == [1, 2, 3]


def test_the_cache_never_serves_another_model_or_graph():
    other, other_y = make_biased_graph(600, label_signal=3, random_state=1)
    models = [FairGNNClassifier(max_epochs=3).fit(*each) for each in [(G, y), (other, other_y)]]
    for model in models * 2:
        for graph in (G, other):
            fresh = graph.subgraph(slice(None))
            assert_array_equal(model.predict_proba(graph), model.predict_proba(fresh))


def test_workers_do_not_oversubscribe_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    scores = cross_validate(
        PIPELINE, G, y, cv=2, n_jobs=2, scoring=lambda *_: torch.get_num_threads()
    )
    assert scores["test_score"].max() <= max(joblib.cpu_count() // 2, 1)


def test_a_device_that_is_not_there_is_named():
    with pytest.raises(ValueError, match="device='cuda:99' cannot be used"):
        FairGNNClassifier(device="cuda:99").fit(G, y)


class LoggedGraph(Graph):
    """Notes in a file each time that it arrives in a process."""

    def __setstate__(self, state):
        super().__setstate__(state)
        with open(self.log, "a") as log:
            print(os.getpid(), file=log)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_the_search_on_a_cluster_gets_the_graph_once_and_gives_the_same_model(client, tmp_path):
    def fit(graph, n_jobs):
        model = FairGNNClassifierCV(encoders=["sage"], cv=2, max_epochs=5, random_state=0)
        return model.set_params(n_jobs=n_jobs).fit(graph[:300], y[:300])

    graph = LoggedGraph(*G)
    graph.log = tmp_path / "arrivals"
    with on_cluster(graph):
        remote = fit(graph, -1)
    assert_array_equal(remote.predict_proba(G), fit(G, 1).predict_proba(G))
    arrivals = graph.log.read_text().split()
    assert 0 < len(arrivals) == len(set(arrivals))


def test_a_cluster_gets_the_graph_once_and_gives_the_serial_scores(client, tmp_path):
    def logged(name):
        graph = LoggedGraph(*G)
        graph.log = tmp_path / name
        return graph

    def run_compare(graph, n_jobs):
        table = compare(
            [PIPELINE], graph, y, seeds=2, validation=range(100), n_jobs=n_jobs, verbose=False
        )
        return table.tradeoff

    def run_search(graph, n_jobs):
        search = GridSearchCV(PIPELINE, GRID, scoring=fairness_scores, refit=False, n_jobs=n_jobs)
        return search.fit(graph, y).cv_results_["mean_test_tradeoff"]

    serial = run_compare(Graph(*G), 1), run_search(Graph(*G), 1)
    with joblib.parallel_config(backend="dask"):
        assert_array_equal(run_search(Graph(*G), -1), serial[1])
        assert_array_equal(run_compare(logged("compare"), -1), serial[0])
    with on_cluster(graph := logged("searches")):
        for _ in range(2):
            assert_array_equal(run_search(graph, -1), serial[1])
            client.amm.run_once()  # Dask's own tidying, which otherwise comes every two seconds
    for log in tmp_path.iterdir():
        arrivals = log.read_text().split()
        assert 0 < len(arrivals) == len(set(arrivals))


class Mortal(FairGNNClassifier):
    """Its first fit with a large λ kills its process, if ``SKFAIRGRAPH_TEST_DEATH`` is set."""

    def fit(self, G, y):
        grave = os.environ.get("SKFAIRGRAPH_TEST_DEATH")
        if grave and self.lam == 10 and not os.path.exists(grave):
            open(grave, "w").close()
            os._exit(1)
        return super().fit(G, y)


@pytest.mark.parametrize("kind", ["search", "compare"])
def test_the_scores_survive_the_death_of_a_worker(client, tmp_path, kind):
    def run(n_jobs):
        models = [Mortal(lam=lam, max_epochs=20, random_state=0) for lam in (0.1, 10, 1)]
        if kind == "compare":
            return compare(models, G, y, n_jobs=n_jobs, verbose=False).accuracy
        search = GridSearchCV(Pipeline([("clf", models[0])]), {"clf": models}, refit=False)
        search.set_params(n_jobs=n_jobs, error_score="raise")
        return search.fit(G, y).cv_results_["mean_test_score"]

    client.wait_for_workers(2)
    grave = str(tmp_path / "died")
    client.run(lambda: os.environ.update(SKFAIRGRAPH_TEST_DEATH=grave))
    with on_cluster(G) if kind == "search" else joblib.parallel_config(backend="dask"):
        scores = run(-1)
    assert os.path.exists(grave)
    assert_array_equal(scores, run(1))
