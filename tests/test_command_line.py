import json
import os
import re
import shutil
import subprocess
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from new_method import MeanMatchingClassifier
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skfairgraph import OnFeatures, save_model
from skfairgraph._cli import fit, main
from skfairgraph.datasets import make_biased_graph, read_graph

SCRIPT, FORMULA = "<script>document.title='run'</script>", "=cmd()"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Tables with awkward names, and the result of fitting them."""
    folder = tmp_path_factory.mktemp("tables")
    G, y = make_biased_graph(400, n_features=4, base_rate_gap=0.1, random_state=0)
    ids = np.array([FORMULA, *(f"p{n}" for n in range(1, 400))])
    nodes = pd.DataFrame(G.X, columns=["a", "b", "c", SCRIPT]).assign(
        id=ids, group=np.array([SCRIPT, "other"])[G.s], y=np.array(["hired", "-refused"])[y]
    )
    nodes.loc[390:, "y"] = None
    nodes.to_csv(folder / "nodes.csv", index=False)
    pd.DataFrame(ids[np.transpose(sparse.triu(G.A).coords)]).to_csv(
        folder / "edges.csv", index=False, header=False
    )
    main(words(folder, "fit TABLES COLUMNS --positive hired --max-gap 0.05 --out ./run --quiet"))
    return folder


def words(folder, command):
    command = command.replace("TABLES", "./nodes.csv --edges ./edges.csv")
    command = command.replace("COLUMNS", "--label y --sensitive group --id id")
    return [str(folder / word) if word.startswith("./") else word for word in command.split()]


@pytest.fixture
def run(folder, capsys):
    def as_json(command):
        capsys.readouterr()
        main(words(folder, f"{command} --json --quiet"))
        return json.loads(capsys.readouterr().out)

    return as_json


def test_demo(run):
    scores = run("demo")["scores"]
    assert -scores["fair GNN"]["neg_delta_sp"] < -scores["plain GNN"]["neg_delta_sp"] / 2
    assert scores["fair GNN"]["accuracy"] > scores["majority"]["accuracy"] + 0.2


def test_fit_predicts_every_row_and_text_stays_text(folder):
    table = pd.read_csv(folder / "run/predictions.csv")
    assert table["role"].value_counts().to_dict() == {
        "training": 273,
        "held-out": 117,
        "unlabelled": 10,
    }
    assert table["id"][:2].tolist() == [f"'{FORMULA}", "p1"]
    assert set(table["prediction"]) == {"hired", "'-refused"}


def test_predict_repeats_the_predictions_of_fit(folder, run):
    assert run("predict ./run TABLES --out ./new/again.csv")["n_nodes"] == 400
    first, again = (pd.read_csv(folder / name) for name in ("run/predictions.csv", "new/again.csv"))
    pd.testing.assert_frame_equal(again, first.drop(columns="role"))


def test_audits_agree_with_the_report(folder, run):
    held_out = run(
        "audit ./nodes.csv COLUMNS --positive hired --predictions ./run/predictions.csv "
        "--out ./audit.html"
    )
    assert sum(group["n"] for group in held_out["by_group"]) == 117
    for page in ("run/report.html", "audit.html"):
        text = (folder / page).read_text("utf-8")
        assert f"<b>{100 * held_out['gaps']['delta_sp']['value']:.1f}</b>" in text
        assert f"{held_out['accuracy']:.1%}" in text
    everyone = run("audit TABLES --model ./run")
    assert (everyone["pos_label"], sum(group["n"] for group in everyone["by_group"])) == (
        "hired",
        390,
    )


def test_compare(folder, run):
    result = run(
        "compare TABLES COLUMNS --positive hired --methods plain fair --folds 2 --out ./runs.csv"
    )
    assert [each["estimator"] for each in result["runs"][::2]] == ["plain", "fair", "majority"]
    assert len(pd.read_csv(folder / "runs.csv")) == 6


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit TABLES COLUMNS --out ./other", "Name it with --positive"),
        ("fit TABLES COLUMNS --positive maybe --out ./other", "not one of the labels"),
        ("fit TABLES COLUMNS --positive hired --out ./run", "exists already. Pass --overwrite"),
        ("fit TABLES COLUMNS --out ./nodes.csv", "is a file"),
        ("fit TABLES --label y --sensitive group --out ./other", "Pass --id='id'"),
        ("fit ./absent.csv COLUMNS --out ./other", "absent.csv: No such file"),
        ("predict ./run ./nodes.csv --out ./other", "Pass --edges"),
        ("predict ./nodes.csv TABLES --out ./other", "not a skfairgraph model"),
        ("audit ./nodes.csv COLUMNS", "no column 'prediction'"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(folder, command, message):
    with pytest.raises(SystemExit, match=f"^skfairgraph: error: [^\n]*{message}[^\n]*$"):
        main(words(folder, command))
    assert not (folder / "other").exists()


def test_a_saved_pipeline_needs_its_edges_and_its_trust(folder, run):
    roles = {"label": "y", "sensitive": "group", "id": "id"}
    data = read_graph(folder / "nodes.csv", folder / "edges.csv", **roles)
    model = make_pipeline(OnFeatures(StandardScaler()), MeanMatchingClassifier(max_epochs=2))
    model.fit(data.graph, data.target)
    save_model(folder / "own.skops", model, data.encoder, trusted=[MeanMatchingClassifier])
    command = "predict ./own.skops ./nodes.csv --out ./own.csv"
    with pytest.raises(SystemExit, match="not safe to load"):
        run(command)
    command += " --trusted new_method.MeanMatchingClassifier"
    with pytest.raises(SystemExit, match="Pass --edges"):
        run(command)
    assert run(f"{command} --edges ./edges.csv")["n_nodes"] == 400


def test_the_model_of_fit_holds_nothing_but_our_estimators_and_plain_data(folder):
    with ZipFile(folder / "run/model.skops") as archive:
        modules = re.findall(r'"__module__": "([\w.]+)"', archive.read("schema.json").decode())
    assert set(modules) == {"builtins", "numpy", "skfairgraph"}


def test_a_failure_while_writing_keeps_the_earlier_run(folder, monkeypatch):
    def contents():
        return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    def disk_full(*_):
        raise OSError("No space left on device")

    before = contents()
    monkeypatch.setattr(fit, "render_report", disk_full)
    with pytest.raises(SystemExit, match="No space left"):
        main(
            words(
                folder,
                "fit TABLES COLUMNS --positive hired --thresholds --out ./run --overwrite --quiet",
            )
        )
    assert contents() == before


def test_the_report_in_a_browser(folder, tmp_path, lacking):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        lacking("Chromium is not installed")
    flags = [
        "headless",
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
        "dump-dom",
    ]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags), f"--user-data-dir={tmp_path}"]
    page = subprocess.run(
        [*command, (folder / "run/report.html").as_uri()],
        capture_output=True,
        check=True,
        timeout=120,
    ).stdout.decode()
    assert "<title>Fairness report: y</title>" in page
    assert page.count("&lt;script&gt;") >= 2  # a group and a column
    assert not re.search(r"<script|src=|href=|url\(|\bnan\b", page)
    assert re.findall(r'id="(\w+)"', page)[-5:] == ["groups", "gaps", "cost", "columns", "links"]
