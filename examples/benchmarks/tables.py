"""Reading tables, and the command line."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse
from timing import seconds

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
