"""The intervals and the verdict against the truth, on graphs whose nodes depend on each other."""

import numpy as np
from linked_graphs import DEPENDENT, INDEPENDENT, UNSEEN, blocks
from study import Study, grid

from skfairgraph import FairThresholdClassifier, GraphLinearClassifier
from skfairgraph.metrics import Audit, delta_sp

KINDS = {
    **DEPENDENT,
    **{f"Unseen: {name}": make for name, make in UNSEEN.items()},
    **{f"Independent: {name}": make for name, make in INDEPENDENT.items()},
}


def coverage_run(kind, quick):
    rng, results = np.random.default_rng(0), []
    for _ in range(3 if quick else 300):
        G, y, decisions = KINDS[kind](rng)
        row = []
        for nodes in (G.nodes, np.flatnonzero(rng.random(len(G)) < 0.3)):
            given = {
                "y_true": y[nodes],
                "y_pred": decisions[nodes],
                "sensitive_features": G.s[nodes],
            }
            plain, ours = (
                Audit.from_predictions(**given, graph=each).gaps for each in (None, G[nodes])
            )
            widths = (ours.high - ours.value) / (plain.high - plain.value)
            row += [plain.low.iloc[0] == 0, *(ours.low[:2] == 0), widths.iloc[0]]
        results.append(row)
    names = [
        f"{part} {name}" for part in ("all", "some") for name in ("plain", "sp", "eo", "width")
    ]
    return dict(zip(names, np.mean(results, axis=0), strict=True))


def coverage(study):
    rows = [
        {
            "Graph": run["kind"],
            "ΔSP, ignoring links": f"{100 * run['all plain']:.0f}",
            "ΔSP": f"{100 * run['all sp']:.0f} ({100 * run['some sp']:.0f})",
            "ΔEO": f"{100 * run['all eo']:.0f} ({100 * run['some eo']:.0f})",
            "Times as wide": f"{run['all width']:.2f}",
        }
        for run in study.run(coverage_run, grid(kind=KINDS)).to_dict("records")
    ]
    study.table("coverage", rows)


def community_run(sizes, seed, quick):
    """Whether "met" holds in a hundred times as many communities."""
    rng, shape = np.random.default_rng(seed), {"sizes": sizes, "n_links": 3, "leak": 0.5}
    G, y, _ = blocks(rng, 1000 if quick else 6000, effect=0.5, **shape)
    fresh, truth, _ = blocks(rng, 1000 if quick else 600_000, effect=0.5, **shape)
    model = FairThresholdClassifier(GraphLinearClassifier(), constraint="delta_sp").fit(G, y)
    rules = [model.with_rule(G, y, max_gap=bound) for bound in (0.05, 0.1, 0.2, 0.3, 0.5)]
    errors = [
        delta_sp(truth, each.predict(fresh), sensitive_features=fresh.s) > each.max_gap
        for each in rules
        if each.gap_met_
    ]
    return {"rules": len(rules), "met": len(errors), "false": int(sum(errors))}


def communities(study):
    cases = grid(sizes=[(10, 50), (10, 200), (200, 400)], seed=range(study.pick(30, 1)))
    totals = study.run(community_run, cases).groupby("sizes")[["rules", "met", "false"]].sum()
    rows = [
        {"Nodes in a block": "{} to {}".format(*sizes), "Rules": a, "Met": b, "Falsely met": c}
        for sizes, (a, b, c) in totals.iterrows()
    ]
    study.table("communities", rows)


if __name__ == "__main__":
    Study(__doc__, {part.__name__: part for part in (coverage, communities)})
