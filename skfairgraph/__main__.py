"""``python -m skfairgraph``."""

import argparse


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="skfairgraph")
    parser.add_argument("command", choices=["demo"])
    parser.parse_args(argv)

    import pandas as pd

    from . import FairGNNClassifier
    from .datasets import make_biased_graph
    from .metrics import fairness_scores

    G, y = make_biased_graph(6000, random_state=0)
    scores = {}
    for name, lam in [("plain GNN", 0), ("fair GNN", 1)]:
        model = FairGNNClassifier("sage", lam=lam, random_state=0).fit(G[:3000], y[:3000])
        scores[name] = fairness_scores(model, G[3000:], y[3000:])
    print(pd.DataFrame(scores).round(3))


if __name__ == "__main__":
    main()
