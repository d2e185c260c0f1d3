"""From two tables to a reviewed model, and a scored batch of new applicants with their reasons.

It first writes a made-up lender's tables into the current folder. With your own, start at `main`.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from skfairgraph import FairGNNClassifierCV, save_model
from skfairgraph.datasets import make_biased_graph, read_graph
from skfairgraph.inspection import explain
from skfairgraph.metrics import audit


def main():
    roles = {"id": "id", "label": "repaid", "sensitive": "sex", "split": "applied"}
    known = read_graph("customers.csv", "links.csv", **roles)
    G, y, is_late = known.graph, known.target, known.is_held_out

    model = FairGNNClassifierCV(max_gap=0.15, constraint="delta_sp", random_state=0)
    model.fit(G.hide_groups(is_late)[~is_late], y[~is_late])
    audit(model, G[is_late], y[is_late]).to_html("report.html", encoder=known.encoder)
    save_model("model.skops", model, known.encoder)
    print(f"The bound is {model.verdict_}. The review is in report.html.")

    new = read_graph("applicants.csv", "new-links.csv", encoder=known.encoder, context=G).graph
    reasons = explain(model, new, columns=known.encoder)
    print(reasons.assign(decision=model.predict(new)).head().round(2).to_string())


def write_tables(n_customers=4000, n_applicants=500):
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
    people[:n_customers].to_csv("customers.csv", index=False, mode="x")
    people[n_customers:].drop(columns="repaid").to_csv("applicants.csv", index=False, mode="x")
    links[~is_new].to_csv("links.csv", index=False, mode="x")
    links[is_new].to_csv("new-links.csv", index=False, mode="x")


if __name__ == "__main__":
    write_tables()
    main()
