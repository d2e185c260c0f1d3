import json
import os
import re
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from lender_tables import write_tables
from new_method import MeanMatchingClassifier
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skfairgraph import (
    FairThresholdClassifier,
    GraphLinearClassifier,
    OnFeatures,
    load_model,
    save_model,
)
from skfairgraph._cli import fit_classes, fitting, main
from skfairgraph.datasets import make_biased_graph, read_graph
from skfairgraph.metrics import Audit, audit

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


def test_fit_gives_its_verdict_and_strict_insists_on_it(folder, run, capsys):
    command = "fit TABLES COLUMNS --positive hired --out ./strict --overwrite --strict"
    with pytest.raises(SystemExit, match="3"):
        main(words(folder, f"{command} --quiet --constraint delta_sp"))
    printed = " ".join(capsys.readouterr().out.split())
    report = (folder / "strict/report.html").read_text("utf-8")
    assert "Verdict: unproven" in printed
    assert "saw these rows' groups" in printed
    for text in (printed, report):
        assert re.search(
            r"limit that is proven is [\d.]+ points.* about [\d,]+ labelled rows", text
        )
        assert "by a proxy of their group" in text
    result = run(f"{command} --max-gap 0.9")
    assert (result["verdict"], list(result["expected_gaps"])) == ("met", ["delta_sp", "delta_eo"])
    assert result["proven_bound"] <= 0.9


def test_a_verdict_that_the_held_out_rows_refute_is_withdrawn():
    G, y = make_biased_graph(4000, random_state=0)
    model = FairThresholdClassifier(GraphLinearClassifier(), constraint="delta_sp", max_gap=0.3)
    fit_classes._withdraw_if_refuted(model.fit(G, y), audit(model, G, y))
    assert model.gap_met_
    with pytest.warns(UserWarning, match="held-out rows show a wider gap"):
        fit_classes._withdraw_if_refuted(
            model, Audit.from_predictions(y, G.s, sensitive_features=G.s)
        )
    assert model.verdict_ == "unproven"


def test_the_flags_of_fit_reach_the_model(folder, run):
    flags = "--selection-rate 0.3 --costs 1 4 --min-ratio 0.8 --max-gap 1 --constraint delta_odds"
    flags += " --no-infer-groups --neighbour-labels"
    result = run(f"fit TABLES COLUMNS --positive hired --out ./flags {flags}")
    model = load_model(folder / "flags").model
    assert (model.costs, model.constraint, model.group_model_) == ([1, 4], "delta_odds", None)
    assert list(result["expected_gaps"]) == ["selection_ratio"]
    assert "holds people's labels" in result["description"]
    first = pd.read_csv(folder / "flags/predictions.csv").set_index("id")
    assert (first["prediction"] == "hired").mean() == pytest.approx(0.3, abs=0.04)
    pd.read_csv(folder / "nodes.csv")[::-1].to_csv(folder / "reversed.csv", index=False)
    run("predict ./flags ./reversed.csv --edges ./edges.csv --out ./reversed-out.csv")
    again = pd.read_csv(folder / "reversed-out.csv").set_index("id")[::-1]
    pd.testing.assert_frame_equal(again, first.drop(columns="role"), atol=1e-4)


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
        ("fit TABLES COLUMNS --positive hired --split group=other --out ./other", "two groups"),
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
    monkeypatch.setattr(fitting, "render_report", disk_full)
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
    sections = (
        "groups gaps ratio drivers cost tradeoff prices calibration cutoffs columns links about"
    )
    assert re.findall(r'id="(\w+)"', page)[2:] == sections.split()


def test_fit_says_what_it_read_and_predict_repeats_its_decisions(tmp_path, capsys):
    G, y = make_biased_graph(200, n_features=2, random_state=0)
    pay = [f"{round(50 + 9 * each)}.000" for each in G.X[:, 0]]
    table = pd.DataFrame({"pay": [None, *pay[1:]], "age": 30 + 20 * G.s, "y": y.astype(str)})
    table.assign(name=[f"Person {n}" for n in range(200)]).to_csv(
        tmp_path / "nodes.csv", sep="\t", index=False
    )
    with (tmp_path / "nodes.csv").open("a") as file:
        file.write("51.000\t45\tmaybe\tPerson 200\n")
    ends = np.transpose(sparse.triu(G.A).coords)
    edges = pd.DataFrame({"clerk": ends[::-1, 0], "p": ends[:, 0], "q": ends[:, 1]})
    edges.to_csv(tmp_path / "edges.csv", index=False)

    command = "fit TABLES --label y --sensitive age:40 --max-gap 1 --out ./run --quiet"
    with pytest.raises(
        SystemExit, match=r"error: .*--decimal=.*\n.*error: .*--source and --target"
    ):
        main(words(tmp_path, command))
    main(words(tmp_path, f"{command} --decimal , --source p --target q"))
    assert capsys.readouterr().out.splitlines()[:6] == [
        "Rows: 201",
        f"Links: {len(ends):,} undirected, from 'p' to 'q'",
        "Numbers: 'pay' (0.5 % empty)",
        "Left out: 'name'",
        f"Labels: 0 ({sum(y == 0)}), 1 ({sum(y)}) in 'y'; 1 unlabelled",
        f"Groups: age < 40 ({sum(G.s == 0)}), age >= 40 ({sum(G.s) + 1}) in 'age'",
    ]
    main(words(tmp_path, "predict ./run TABLES --out ./again.csv"))
    first, again = (pd.read_csv(tmp_path / each) for each in ("run/predictions.csv", "again.csv"))
    pd.testing.assert_frame_equal(first.drop(columns="role"), again)
    assert again["empty_cells"].tolist() == [1] + [0] * 200
    main(
        words(tmp_path, "audit ./nodes.csv --label y --sensitive age:40 --predictions ./again.csv")
    )
    assert "age >= 40" in capsys.readouterr().out

    table.assign(pay=None).to_csv(tmp_path / "blank.csv", index=False)
    command = "predict ./run ./blank.csv --edges ./edges.csv --out ./blank-out.csv"
    with pytest.raises(SystemExit, match=r"'pay' are blank.*--allow-empty"):
        main(words(tmp_path, command))
    main(words(tmp_path, f"{command} --allow-empty"))
    assert set(pd.read_csv(tmp_path / "blank-out.csv")["empty_cells"]) == {1}


def test_predictions_in_another_spelling_than_the_labels(folder, run):
    table = pd.DataFrame({"s": ["f", "m"] * 20, "y": [True, True, False, False] * 10})
    table.assign(p=[0, 1] * 20, q=["hire", "pass"] * 20).to_csv(folder / "spelled.csv", index=False)
    command = "audit ./spelled.csv --label y --sensitive s --column"
    assert run(f"{command} p")["gaps"]["delta_sp"]["value"] == 1
    with pytest.raises(SystemExit, match="none of the labels"):
        run(f"{command} q")


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lender")
    with chdir(folder):
        write_tables(900, 120)
    command = "fit ./customers.csv --edges ./links.csv --id id --label repaid --sensitive sex"
    main(words(folder, f"{command} --sensitive region --split applied --out ./run --quiet"))
    return folder


NEW = "./applicants.csv --edges ./new-links.csv"
CONTEXT = "--context ./customers.csv --context-edges ./links.csv"


def test_split_holds_out_the_latest_rows_and_their_groups(lender):
    roles = pd.read_csv(lender / "run/predictions.csv")["role"]
    assert roles.tolist() == ["training"] * 632 + ["held-out"] * 268
    saved, report = load_model(lender / "run"), (lender / "run/report.html").read_text("utf-8")
    assert "applied" not in saved.encoder.column_names()
    assert "flatters" not in report
    assert 'id="attributes"' in report
    assert not re.search(r"delta_|--[a-z]|Classifier", report)


def test_a_batch_is_scored_as_if_all_were_in_one_table(lender):
    main(words(lender, f"predict ./run {NEW} {CONTEXT} --reasons 3 --out ./batch.csv"))
    for name, parts in {"all": ["customers", "applicants"], "e": ["links", "new-links"]}.items():
        tables = [pd.read_csv(lender / f"{each}.csv") for each in parts]
        pd.concat(tables).to_csv(lender / f"{name}.csv", index=False)
    main(words(lender, "predict ./run ./all.csv --edges ./e.csv --out ./whole.csv"))
    batch, whole = (pd.read_csv(lender / each) for each in ("batch.csv", "whole.csv"))
    pd.testing.assert_frame_equal(
        batch[whole.columns], whole[900:].reset_index(drop=True), atol=1e-5
    )

    columns = {"debt ratio", "income", "late payments", "job", "neighbours", "fairness rule"}
    assert {"income", "job"} <= set(batch.filter(like="reason").stack().dropna()) <= columns
    effects = batch.filter(like="effect").fillna(0).to_numpy()
    assert (np.diff(effects) <= 0).all()
    incomes = pd.read_csv(lender / "applicants.csv")["income"]
    blamed = incomes[(batch[["reason_1", "reason_2"]] == "income").any(axis=1)].groupby(
        batch["prediction"]
    )
    assert blamed.median()["no"] < incomes.median() < blamed.median()["yes"]


def test_a_batch_in_other_units_is_pointed_out(lender, capsys):
    table = pd.read_csv(lender / "applicants.csv")
    table.assign(income=table["income"] / 1000).to_csv(lender / "thousands.csv", index=False)
    capsys.readouterr()
    command = f"predict ./run ./thousands.csv --edges ./new-links.csv {CONTEXT}"
    main(words(lender, f"{command} --out ./thousands-out.csv --json"))
    printed = capsys.readouterr()
    assert list(json.loads(printed.out)["drifted"]) == ["income"]
    assert "thousands.csv has drifted far" in printed.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (NEW, "pass those as --context"),
        (f"{NEW} --context ./customers.csv", "Pass --context-edges"),
        (f"{NEW} --context-edges ./links.csv", "Pass --context"),
        (f"./applicants.csv {CONTEXT}", "Pass --edges"),
        (f"./customers.csv --edges ./links.csv {CONTEXT}", "'c0' is in --context too"),
    ],
)
def test_a_mistake_with_the_context_is_named(lender, arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(words(lender, f"predict ./run {arguments} --out ./other.csv"))


def test_an_audit_of_predictions_reads_their_scores_and_links(lender, capsys):
    command = "audit ./customers.csv --id id --label repaid --sensitive sex --json"
    results = []
    for more in ("", "--edges ./links.csv --scores probability_yes"):
        capsys.readouterr()
        main(words(lender, f"{command} --predictions ./run/predictions.csv {more}"))
        results.append(json.loads(capsys.readouterr().out))
    assert [each["allows_for_links"] for each in results] == [False, True]
    assert results[0]["calibration"] == results[1]["calibration"]
    assert sum(band["n"] for band in results[0]["calibration"]) == 268


def test_reasons_need_a_model_with_a_reference(tmp_path):
    saved = Path(__file__).parent / "saved"
    command = f"predict {saved}/format-1.skops {saved}/nodes.csv --edges {saved}/edges.csv"
    with pytest.raises(SystemExit, match=r"earlier release.*Fit it again"):
        main(words(tmp_path, f"{command} --reasons 2 --out ./out.csv"))


def test_a_later_table_can_say_that_minus_one_is_unlabelled(folder, run):
    G, y = make_biased_graph(120, n_features=2, random_state=0)
    table = pd.DataFrame(G.X, columns=["a", "b"]).assign(group=G.s, y=y)
    data = read_graph(table, label="y", sensitive="group")
    model = GraphLinearClassifier().fit(data.graph, data.target)
    save_model(folder / "whole.skops", model, data.encoder)
    table.loc[:19, "y"] = -1
    table.to_csv(folder / "later.csv", index=False)

    predict = "predict ./whole.skops ./later.csv --out ./later-scored.csv"
    with pytest.raises(SystemExit, match="pass --unlabelled=-1"):
        run(predict)
    run(f"{predict} --unlabelled=-1")
    scored = pd.read_csv(folder / "later-scored.csv")
    assert scored["prediction"].tolist() == model.predict(data.graph).tolist()
    audited = run("audit ./later.csv --model ./whole.skops --unlabelled=-1")
    assert sum(row["n"] for row in audited["by_group"]) == 100
