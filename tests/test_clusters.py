"""Tables in which a customer has several rows."""

import json

import numpy as np
import pandas as pd
import pytest

from skfairgraph import load_model
from skfairgraph._cli import main
from skfairgraph._cli.fitting import draw_clusters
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


@pytest.mark.parametrize("name", ["customer_id", "CustomerID", "Patient No.", "hhid", "client"])
def test_a_repeated_id_of_people_ties_rows_together(name):
    with pytest.warns(TableWarning, match="cluster=False"):
        data = read_graph(loans(name), **ROLES)
    assert np.array_equal(pd.factorize(data.clusters)[0], np.arange(1000) // 5)
    assert name not in data.encoder.column_names()
    assert f"Clusters: 200 by {name!r}, of up to 5 rows" in data.summary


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


@pytest.mark.parametrize("placeholder", ["0", "unknown"])
@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.TableWarning")
def test_a_placeholder_ties_nothing_and_hides_no_other_cluster(placeholder):
    table = loans()
    table.loc[:199, "customer_id"] = placeholder
    sizes = np.bincount(read_graph(table, **ROLES).clusters)
    assert sorted(sizes) == [1] * 200 + [5] * 160


@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.TableWarning")
def test_several_ids_are_joined_unless_one_cuts_across_the_others():
    rows = np.arange(1000)
    table = loans("household_id").assign(person_id=np.maximum(rows, 1), user_id=rows % 31)
    data = read_graph(table, **ROLES)
    assert np.array_equal(pd.factorize(data.clusters)[0], rows // 5)
    assert data.encoder.cluster == ["person_id", "household_id"]


@pytest.mark.parametrize(("name", "cluster"), [("home", "home"), ("customer_id", False)])
def test_a_later_table_has_the_clusters_of_the_first(name, cluster):
    first = read_graph(loans(name), cluster=cluster, **ROLES)
    assert np.array_equal(read_graph(loans(name), encoder=first.encoder).clusters, first.clusters)


def test_a_later_table_without_the_column_is_pointed_out():
    encoder = read_graph(loans("home"), cluster="home", **ROLES).encoder
    with pytest.warns(TableWarning, match="no column 'home'"):
        read_graph(loans("home").drop(columns="home"), encoder=encoder)


@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.TableWarning")
def test_a_few_customers_are_no_drift_but_a_new_unit_is():
    table = loans()
    encoder, batches = read_graph(table, **ROLES).encoder, np.arange(1000).reshape(20, -1)
    assert not any(read_graph(table.loc[each], encoder=encoder).drifted for each in batches)
    in_cents = table[:100].assign(amount=100 * table["amount"])
    assert list(read_graph(in_cents, encoder=encoder).drifted) == ["amount"]


@pytest.mark.parametrize("seed", range(5))
def test_a_huge_cluster_does_not_upset_the_share_held_out(seed):
    clusters = np.maximum(np.arange(1000) // 5, 120)
    assert draw_clusters(clusters, 0.15, seed).sum() == 150
    assert len(set(clusters[~draw_clusters(clusters, 0.45, seed)])) == 40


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
    fitted = run(loans("home"), command)
    assert fitted["r2"] < 0.1
    assert load_model("run").encoder.cluster == ["home"]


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
