"""Search Graphair's α, γ and λ, and pay for each fit once and not once a fold.

Graphair uses no labels and learns from the whole graph, so every fold would fit the same model.
With an integer ``random_state`` the fit is cached on the graph, and the folds share it. Workers
of ``n_jobs`` get copies of the graph, so they need ``memory=``, a folder, to share it too.
"""

from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from skfairgraph import FairGNNClassifier, GraphairTransformer
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import fairness_scores

G, y = make_biased_graph(600, random_state=0)
grid = {"embed__alpha": [0, 1], "embed__gamma": [0.1, 1], "embed__lam": [1, 10]}
shown = [*(f"param_{name}" for name in grid), "mean_test_accuracy", "mean_test_neg_delta_sp"]

with TemporaryDirectory() as folder:
    embed = GraphairTransformer(warmup_epochs=10, max_epochs=20, memory=folder, random_state=0)
    plain_network = FairGNNClassifier("mlp", lam=0, random_state=0)
    for classifier in (LogisticRegression(max_iter=1000), plain_network):
        search = GridSearchCV(
            Pipeline([("embed", embed), ("clf", classifier)]),
            grid,
            scoring=fairness_scores,
            refit="balanced_tradeoff",
            cv=3,
        ).fit(G, y)  # eight fits of Graphair for the first classifier, and none for the second
        print(f"\n{type(classifier).__name__}: {search.best_params_}")
        print(pd.DataFrame(search.cv_results_)[shown].round(3).to_string(index=False))
