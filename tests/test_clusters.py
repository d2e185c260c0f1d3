"""Tables in which a customer has several rows."""

import json

import numpy as np
import pandas as pd
import pytest

from skfairgraph._cli import main
from skfairgraph.datasets import read_graph
from skfairgraph.exceptions import TableWarning

ROLES = {"label": "y", "sensitive": "sex"}


def loans(name="customer_id", n_customers=200):
    """Five near copies of each customer, whose labels are drawn by lot."""
    rng = np.random.default_rng(0)
    customers = pd.DataFrame(rng.normal(size=(n_customers, 6)), columns=list("abcdef")).assign(
        sex=rng.choice(["f", "m"], n_customers),
        y=rng.integers(2, size=n_customers),
        amount=rng.normal(size=n_customers),
        **{name: [f"c{each}" for each in range(n_customers)]},
    )
    table = customers.loc[customers.index.repeat(5)].reset_index(drop=True)
    table["a"] += rng.normal(scale=0.01, size=len(table))
    return table


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def as_json(table, command):
        table.to_csv("loans.csv", index=False)
        name, *options = command.split()
        capsys.readouterr()
        main([name, "loans.csv", *options, "--json", "--quiet"])
        return json.loads(capsys.readouterr().out)

    return as_json


@pytest.mark.parametrize("name", ["customer_id", "CustomerID", "Patient No.", "hhid"])
def test_a_repeated_id_of_people_ties_rows_together(name):
    with pytest.warns(TableWarning, match="cluster=False"):
        data = read_graph(loans(name), **ROLES)
    assert np.array_equal(pd.factorize(data.clusters)[0], np.arange(1000) // 5)
    assert name not in data.encoder.column_names()
    assert f"Clusters: 200 in {name!r}, of up to 5 rows" in data.summary


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (loans("manager_id"), ROLES),
        (loans("user_id", n_customers=8), ROLES),
        (loans(), {**ROLES, "cluster": False}),
        (loans(), {**ROLES, "categorical": "customer_id"}),
        (loans(), {}),
    ],
)
def test_other_repeated_ids_stay_features(table, options):
    data = read_graph(table, **options)
    assert data.clusters is None
    assert table.columns[-1] in data.encoder.column_names()


def test_clusters_follow_the_labelled_rows_and_an_empty_cell_ties_nothing():
    table = loans("home", n_customers=20).astype({"y": object})
    table.loc[:6, ["home", "y"]] = [
        *(["gone", None], ["A 1", 0], ["a 1 ", 0]),
        *([None, 0], [None, 0], ["7", 1], ["7.0", 1]),
    ]
    data = read_graph(table, cluster="home", **ROLES)
    assert pd.factorize(data.clusters)[0][:7].tolist() == [0, 0, 1, 2, 3, 3, 4]


def test_a_stated_split_that_parts_a_cluster_is_pointed_out():
    table = loans().assign(year=np.resize([2020, 2021, 2022, 2023, 2023], 1000))
    with pytest.warns(TableWarning, match="400 of the 400 held-out rows share their 'customer_id'"):
        read_graph(table, split="year", cluster="customer_id", **ROLES)


@pytest.mark.parametrize(
    ("cluster", "message"), [("sex", "sensitive column"), ("customer", "Did you mean")]
)
def test_a_wrong_cluster_column_is_refused(cluster, message):
    with pytest.raises(ValueError, match=message):
        read_graph(loans(), cluster=cluster, **ROLES)


def test_labels_drawn_by_lot_cannot_be_predicted(run):
    roles = "--label y --sensitive sex"
    fitted = run(loans(), f"fit {roles} --out run")
    assert fitted["accuracy"] < 0.65
    sides = pd.read_csv("run/predictions.csv")["role"].to_numpy().reshape(-1, 5)
    assert (sides == sides[:, :1]).all()
    audited = run(loans(), f"audit {roles} --predictions run/predictions.csv")
    assert audited["gaps"]["delta_sp"]["high"] == pytest.approx(fitted["gaps"]["delta_sp"]["high"])


def test_nor_can_numbers(run):
    command = "fit --label amount --sensitive sex --cluster home --out run"
    assert run(loans("home"), command)["r2"] < 0.1


def test_five_copies_of_a_row_say_no_more_than_one(run):
    table = loans().assign(prediction=lambda rows: (rows["b"] > 0).astype(int))
    widths = [
        run(rows, f"audit --label y --sensitive sex {flag}")["gaps"]["delta_sp"]
        for rows, flag in [(table[::5], ""), (table, ""), (table, "--no-cluster")]
    ]
    once, tied, untied = (each["high"] - each["value"] for each in widths)
    assert tied == pytest.approx(once, rel=0.15)
    assert untied < 0.6 * once


def test_too_few_clusters_are_refused(run, capsys):
    table = loans().assign(town=np.resize(["Ayr", "Bath", "Cork"], 1000))
    with pytest.raises(SystemExit) as stop:
        run(table, "fit --label y --sensitive sex --cluster town --out run")
    assert "leaves 3 clusters" in f"{stop.value}{capsys.readouterr().err}"
