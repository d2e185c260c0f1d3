"""save_model and load_model, and the files of every format version."""

import json
import os
import re
import runpy
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from torch_geometric.nn import GraphSAGE

from skfairgraph import FairGNNClassifier, NodeFeatures, load_model, save_model
from skfairgraph._io.model_file import FORMAT_VERSION
from skfairgraph.datasets import make_biased_graph, read_graph
from skfairgraph.metrics import audit, best_within, fairness_scores

SAVED = Path(__file__).parent / "saved"
MAKER = runpy.run_path(str(SAVED / "make.py"))
G, y = make_biased_graph(120, random_state=0)
quick = partial(FairGNNClassifier, max_epochs=3, random_state=0)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.skops"


def modules_named(file):
    with ZipFile(file) as archive:
        return set(re.findall(r'"__module__": "([\w.]+)"', archive.read("schema.json").decode()))


def test_the_command_lines_model_of_format_1_opens():
    saved = load_model(SAVED / "format-1.skops")
    graph = read_graph(SAVED / "nodes.csv", SAVED / "edges.csv", encoder=saved.encoder).graph.whole
    expected = pd.read_csv(SAVED / "predictions.csv")
    assert saved.model.predict(graph).tolist() == expected["prediction"].tolist()
    assert_allclose(saved.model.predict_proba(graph)[:, 1], expected["probability_yes"], atol=1e-5)


@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.TableWarning")
def test_an_encoder_of_format_1_reads_as_it_did(file):
    """The expected values are what 0.1.0 read, with each default that has since changed."""
    saved, expected = (
        load_model(SAVED / "untidy-1.skops"),
        json.loads((SAVED / "untidy-1.json").read_text()),
    )
    save_model(file, saved.model, saved.encoder)
    frame = pd.read_csv(SAVED / "untidy-nodes.csv", dtype=str, keep_default_na=False)
    for nodes, encoder in [
        (SAVED / "untidy-nodes.csv", saved.encoder),
        (frame, load_model(file).encoder),
    ]:
        data = read_graph(nodes, SAVED / "untidy-edges.txt", encoder=encoder)
        graph = data.graph.whole
        assert expected == {
            "names": graph.feature_names.tolist(),
            "X": graph.X.tolist(),
            "weights": graph.A.data.tolist(),
            "groups": graph.groups.codes.tolist(),
            "target": data.target.tolist(),
        }
    pay = ["45.000", "950"] * 3
    assert read_graph(frame.assign(pay=pay), encoder=saved.encoder).graph.X[0, 0] == 45
    assert set(read_graph(frame.assign(pay=""), encoder=saved.encoder).graph.X[:, 0]) == {48.625}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_estimator_of_every_format_predicts_as_it_did(version, file):
    models = load_model(SAVED / f"every-estimator-{version}.skops").model
    expected = np.loadtxt(SAVED / f"every-estimator-{version}.txt")
    assert_allclose(MAKER["probabilities"](models), expected, atol=1e-5)
    save_model(file, models)
    assert_allclose(MAKER["probabilities"](load_model(file).model), expected, atol=1e-5)
    assert {name for name in modules_named(file) if "skfairgraph" in name} == {"skfairgraph"}


@pytest.mark.parametrize("version", range(6, FORMAT_VERSION + 1))
def test_a_saved_link_model_predicts_as_it_did(version, file):
    model = load_model(SAVED / f"links-{version}.skops").model
    expected = np.loadtxt(SAVED / f"links-{version}.txt")
    save_model(file, model)
    for each in (model, load_model(file).model):
        assert_allclose(MAKER["link_scores"](each)[1], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["bool", "bool_"], ids=["NumPy 2", "NumPy 1"])
def test_a_numpy_boolean_opens_under_either_name(name, file):
    with ZipFile(SAVED / "links-6.skops") as old, ZipFile(file, "w") as new:
        written = b'"__class__": "%s", "__module__": "numpy"'
        assert written % b"bool" in old.read("schema.json")
        for each in old.namelist():
            new.writestr(each, old.read(each).replace(written % b"bool", written % name.encode()))
    assert load_model(file).model.verdict_ == load_model(SAVED / "links-6.skops").model.verdict_


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_earlier_bounded_model_claims_no_proof_and_can_be_fitted_again():
    data = MAKER["read_data"]()
    for model in load_model(SAVED / "every-estimator-1.skops").model[-4:-2]:
        assert (model.verdict_, model.gap_met_) == ("unproven", False)
        assert "graph network" in model.description_
        with pytest.raises(ValueError, match="predates with_rule"):
            model.with_rule(data.graph, data.target)
        assert len(clone(model).fit(data.graph, data.target).gaps_) == 2
    thresholds = load_model(SAVED / "every-estimator-1.skops").model[-4]
    cuts = dict(zip(thresholds.groups_, thresholds.thresholds_, strict=True))
    is_over = thresholds.predict_proba(data.graph)[:, 1] > [cuts[each] for each in data.graph.s]
    assert_array_equal(thresholds.predict(data.graph), thresholds.classes_[1 * is_over])


def test_a_model_of_format_1_has_all_of_todays_state():
    old, new = (load_model(SAVED / f"every-estimator-{v}.skops").model for v in (1, FORMAT_VERSION))
    data = MAKER["read_data"]()
    for first, second in zip(old[:-2], new, strict=False):
        assert vars(first).keys() == vars(second).keys()
        assert (
            len({audit(each, data.graph, data.target).notes[-1:] for each in (first, second)}) == 1
        )


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(quick(), {"lam": [0, 1]}, scoring=fairness_scores, refit=best_within(1), cv=2),
        GridSearchCV(quick(), {"lam": [0, 1]}, cv=2),
        CalibratedClassifierCV(quick(), cv=2),
        make_pipeline(NodeFeatures(1), RandomForestClassifier(3)),
        make_pipeline(NodeFeatures(1), HistGradientBoostingClassifier(max_iter=3)),
        quick(partial(GraphSAGE, num_layers=2)),
    ],
    ids=["search on gaps", "search", "calibrated", "forest", "boosting", "PyG encoder"],
)
def test_what_is_saved_loads_and_a_refusal_says_what_to_trust(model, file):
    trusted = []
    try:
        save_model(file, model.fit(G, y))
    except ValueError as refusal:
        trusted = re.findall(r"'([\w.]+)'", re.search(r"trusted=\[(.*?)\]", str(refusal))[1])
    if trusted:
        assert not file.exists()
        save_model(file, model, trusted=trusted)
        with pytest.raises(ValueError, match="not safe to load"):  # the file grants no trust
            load_model(file)
    saved = load_model(file, trusted=trusted)
    assert saved.encoder is None
    assert_array_equal(saved.model.predict_proba(G), model.predict_proba(G))
    assert not [name for name in modules_named(file) if re.match(r"skfairgraph.*\._", name)]


def local_encoder():
    def encoder(n_features, width):
        return GraphSAGE(n_features, width, 1)

    return encoder


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (lambda n_features, width: GraphSAGE(n_features, width, 1), "holds a lambda"),
        (local_encoder(), "would not load"),
        (GraphSAGE(8, 4, 1), "is a torch module"),
    ],
    ids=["lambda", "local function", "module"],
)
def test_a_model_that_would_not_load_keeps_the_earlier_file(encoder, message, file):
    file.write_bytes(b"earlier")
    with pytest.raises(ValueError, match=message):
        save_model(file, quick(encoder).fit(G, y), trusted=[f"{__name__}.encoder"])
    assert (file.read_bytes(), os.listdir(file.parent)) == (b"earlier", [file.name])


def test_boolean_keys_are_kept(file):
    model = quick(class_weight={True: 5, False: 1}).fit(G, y == 1)
    save_model(file, model)
    assert load_model(file).model.get_params() == model.get_params()


def test_only_a_model_and_an_encoder_are_saved(file):
    for arguments in (["hello"], [quick(), NodeFeatures()]):
        with pytest.raises(ValueError, match="must be"):
            save_model(file, *arguments)
    with pytest.raises(OSError, match="is a folder"):
        save_model(file.parent, quick())


def test_a_full_disk_keeps_the_earlier_file(file, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as stream:
            stream.write(data[: len(data) // 2])
        raise OSError("No space left on device")

    file.write_bytes(b"earlier")
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(OSError, match="No space"):
        save_model(file, quick().fit(G, y))
    assert (file.read_bytes(), os.listdir(file.parent)) == (b"earlier", [file.name])


def test_a_flipped_bit_is_one_line_or_harmless(file):
    model = quick().fit(G, y)
    save_model(file, model)
    intact, messages = file.read_bytes(), []
    for bit in np.random.default_rng(0).choice(8 * len(intact), 300, replace=False):
        damaged = bytearray(intact)
        damaged[bit // 8] ^= 1 << bit % 8
        file.write_bytes(damaged)
        try:
            assert_array_equal(load_model(file).model.predict_proba(G), model.predict_proba(G))
        except ValueError as error:
            messages.append(str(error))
    assert len(messages) > 150
    assert all("is damaged" in each and "\n" not in each for each in messages)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"format_version": 1, "model": os.getcwd}, "not safe to load"),
        ({"format_version": 2, "model": save_model}, "not safe to load"),
        ({"format_version": 2, "model": os.getcwd, "trusted": ["posix.getcwd"]}, "not safe"),
        ({"format_version": 99, "model": os.getcwd}, "format version 99.*Upgrade"),
        ([1, 2], "no format version"),
    ],
)
def test_other_model_files_are_refused(file, content, message):
    skops.io.dump(content, file)
    with pytest.raises(ValueError, match=message):
        load_model(file)


@pytest.mark.parametrize("trusted", [True, "a.b", [3]])
def test_trusted_is_a_list_of_types(trusted):
    with pytest.raises(ValueError, match="trusted must be a list"):
        load_model(SAVED / "format-1.skops", trusted=trusted)


def test_a_tilde_is_the_home_folder(file, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(file.parent))
    model = quick().fit(G, y)
    save_model("~/model.skops", model)
    assert file.exists()
    assert load_model("~").model.predict(G).tolist() == model.predict(G).tolist()
