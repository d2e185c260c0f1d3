"""Reading tables, and the command line."""

import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse
from timing import in_new_process, seconds

from skfairgraph.datasets import make_biased_graph, read_graph

IDS = {
    "small integers": lambda numbers: numbers,
    "19 digits": lambda numbers: 10**18 + 7919 * numbers,
    "text": lambda numbers: np.char.add("user-", numbers.astype(str)),
}


def write_tables(folder, n_nodes, make_ids):
    G, y = make_biased_graph(n_nodes, degree=20, random_state=0)
    ids, paths = make_ids(np.arange(n_nodes)), [Path(folder, name) for name in ("n.csv", "e.csv")]
    nodes = pd.DataFrame(G.X, columns=G.feature_names).assign(
        id=ids, s=np.array(["f", "m"])[G.s], y=y
    )
    nodes.to_csv(paths[0], index=False)
    edges = np.random.default_rng(0).permutation(np.transpose(sparse.triu(G.A).coords))
    pd.DataFrame(ids[edges], columns=["source", "target"]).to_csv(paths[1], index=False)
    return paths


def reading():
    """A million edges and 100,000 nodes, against pandas.read_csv on the two files, in seconds."""
    rows = []
    for kind, make_ids in IDS.items():
        with TemporaryDirectory() as folder:
            paths = write_tables(folder, 100_000, make_ids)
            ours = seconds(lambda p=paths: read_graph(*p, label="y", sensitive="s", id="id"))
            plain = seconds(lambda p=paths: [pd.read_csv(each) for each in p])
        rows.append({"ids": kind, "ours": ours, "pandas": plain, "times as long": ours / plain})
    return rows


def commands():
    """A new process each, in seconds; the tables have 20,000 nodes and 200,000 edges."""
    with TemporaryDirectory() as folder:
        write_tables(folder, 20_000, IDS["text"])
        tables, columns = "n.csv --edges e.csv", "--label y --sensitive s --id id"
        lines = {
            "import torch, torch_geometric": ["-c", "import torch, torch_geometric"],
            "import skfairgraph.metrics": ["-c", "import skfairgraph.metrics"],
        }
        for line in [
            "--help",
            "demo",
            f"fit {tables} {columns} --out run",
            f"predict run {tables} --out new.csv",
            f"audit n.csv {columns} --predictions new.csv",
            f"compare {tables} {columns}",
        ]:
            lines[f"skfairgraph {line.split()[0]}"] = ["-m", "skfairgraph", *line.split()]

        def run(*words):
            subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)

        return [
            {"command": name, "seconds": seconds(run, lambda w=words: w, 1)}
            for name, words in lines.items()
        ]


def _people(n_rows, **columns):
    return pd.DataFrame({**columns, "s": np.arange(n_rows) % 2, "y": np.arange(n_rows) // 2 % 2})


def _write_links(folder, scale):
    return write_tables(folder, 100_000 * scale, IDS["text"]), {"id": "id"}


def _write_typed(folder, scale):
    n_rows, rng = 100_000 * scale, np.random.default_rng(0)
    days = pd.date_range("1950-01-01", "2005-01-01").strftime("%d/%m/%Y")
    pay = pd.Series(rng.integers(10**5, 10**7, n_rows) / 100).map("$ {:,.2f}".format)
    schools = pd.Series(rng.integers(0, 1075, n_rows)).map("School {}".format)
    names = pd.Series(range(n_rows)).map("Person {}".format)
    table = _people(n_rows, name=names, pay=pay, born=rng.choice(days, n_rows), school=schools)
    table.to_csv(Path(folder, "n.csv"), index=False)
    return [Path(folder, "n.csv")], {}


def _write_wide(folder, scale, n_columns, form):
    values = np.random.default_rng(0).integers(1000, 9999, (n_columns * scale, 200))
    columns = {f"c{at}": list(map(form.format, each)) for at, each in enumerate(values)}
    _people(200, **columns).to_csv(Path(folder, "n.csv"), index=False)
    return [Path(folder, "n.csv")], {"decimal": "."}


SHAPES = {
    "100,000 nodes and a million edges, with text ids": _write_links,
    "100,000 rows of names, amounts, dates and 1,075 schools": _write_typed,
    "3,000 columns of plain numbers, in 200 rows": partial(_write_wide, n_columns=3000, form="{}"),
    "200 columns of 1,234, in 200 rows": partial(_write_wide, n_columns=200, form="{:,}"),
}


def _time_reading(paths, options):
    warnings.simplefilter("ignore")
    return seconds(lambda: read_graph(*paths, label="y", sensitive="s", **options), repeats=2)


def reading_at_scale():
    """Each shape, and ten times as much of it: seconds, and GiB beyond those of the imports."""
    rows, (_, at_rest) = [], in_new_process(_people, 1)
    for name, write in SHAPES.items():
        rows.append({"table": name})
        for scale in (1, 10):
            with TemporaryDirectory() as folder:
                time, peak = in_new_process(_time_reading, *write(folder, scale))
            rows[-1].update({f"seconds ×{scale}": time, f"GiB ×{scale}": peak - at_rest})
    return rows
