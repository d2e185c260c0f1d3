"""The tables of a made-up lender, for plot_lending.py."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from skfairgraph.datasets import make_biased_graph


def write_tables(n_customers=4000, n_applicants=500, folder=Path()):
    """Write past customers and new applicants, each with a table of links. No file is replaced."""
    n_people, rng = n_customers + n_applicants, np.random.default_rng(0)
    G, y = make_biased_graph(n_people, n_features=6, random_state=0)
    people = pd.DataFrame(
        {
            "id": [f"c{number}" for number in range(n_people)],
            "debt ratio": (0.35 + 0.08 * G.X[:, 0]).round(3),
            "income": (50_000 * np.exp(0.3 * G.X[:, 1])).round(-2),
            "late payments": (1 + G.X[:, 2]).round().clip(0),
            "job": np.array(["nurse", "clerk", "driver"])[np.digitize(G.X[:, 3], [0, 0.8])],
            "region": rng.choice(["north", "south"], n_people),
            "sex": np.array(["female", "male"])[G.s],
            "applied": pd.date_range("2025-01-01", periods=n_people, freq="3h").date,
            "repaid": np.array(["no", "yes"])[y],
        }
    )
    ends = np.transpose(sparse.triu(G.A).coords)
    links = pd.DataFrame(people["id"].to_numpy()[ends], columns=["source", "target"])
    is_new = ends.max(axis=1) >= n_customers
    customers, applicants = people[:n_customers], people[n_customers:].drop(columns="repaid")
    customers.to_csv(folder / "customers.csv", index=False, mode="x")
    applicants.to_csv(folder / "applicants.csv", index=False, mode="x")
    links[~is_new].to_csv(folder / "links.csv", index=False, mode="x")
    links[is_new].to_csv(folder / "new-links.csv", index=False, mode="x")
