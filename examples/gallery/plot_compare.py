"""
Tuning and comparing methods
============================

The methods are scikit-learn estimators, so they go into a pipeline and a grid search. This example
tunes FairEST that way, and then compares it with other methods on labels that the search never saw.
"""

# %%
# What FairEST does to a graph
# ----------------------------
# In this synthetic graph, people mostly link within their own group, so a graph neural network
# (GNN) can read a node's group from its neighbours. :class:`~skfairgraph.FairESTTransformer` edits
# the groups that training sees, until the neighbourhoods are about balanced.

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from skfairgraph import AdversarialGNNClassifier, FairESTTransformer, FairGNNClassifier, compare
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import fairness_scores
from skfairgraph.plot import FrontierDisplay, HomophilyDisplay

G, y = make_biased_graph(3000, random_state=0)
tuning, comparing = slice(1000), slice(1000, None)

_, ax = plt.subplots(figsize=(7.5, 3.4), layout="constrained")
HomophilyDisplay.from_graphs(FairESTTransformer(random_state=0).fit_transform(G), ax=ax)
plt.show()

# %%
# A grid search
# -------------
# Where FairEST changes a node's group, it also reflects the ``k`` columns that are most related to
# the group, so that high values become low ones. The GNN after it has a penalty on the gaps, whose
# weight is ``lam``. We search both, and each fold's nodes keep all of their neighbours.
#
# ``"balanced_tradeoff"`` is the balanced accuracy less two gaps: ΔSP, in selection rates, and ΔEO,
# in true positive rates. A score is better when higher, so the table gives the gaps as negative.

pipeline = Pipeline(
    [
        ("edit", FairESTTransformer(random_state=0)),
        ("gnn", FairGNNClassifier("sage", random_state=0)),
    ]
)
grid = {"edit__k": [1, 4], "gnn__lam": [0, 0.3, 1]}
search = GridSearchCV(pipeline, grid, scoring=fairness_scores, refit="balanced_tradeoff", cv=3)
search.fit(G[tuning], y[tuning])

results = pd.DataFrame(search.cv_results_["params"])
for score in ("accuracy", "neg_delta_sp", "neg_delta_eo", "balanced_tradeoff"):
    results[score] = search.cv_results_[f"mean_test_{score}"]
print(results.round(3).to_string(index=False))
print("The best:", search.best_params_)

_, ax = plt.subplots(figsize=(7.5, 3.6), layout="constrained")
FrontierDisplay.from_estimator(search, ax=ax)
plt.show()

# %%
# Without the penalty, reflecting four columns gives a much narrower ΔSP than reflecting one. With
# the penalty, ``k`` matters little.
#
# A comparison
# ------------
# :func:`~skfairgraph.compare` fits each estimator on the same folds. It adds a baseline that always
# predicts the commonest class, which has no gap and no use.

models = {
    "plain GNN": FairGNNClassifier("sage", lam=0),
    "penalty alone": FairGNNClassifier("sage"),
    "tuned FairEST": search.best_estimator_,
    "adversarial GNN": AdversarialGNNClassifier("sage"),
}
runs = compare(models, G[comparing], y[comparing], cv=3, seeds=1, verbose=False)
scores = 100 * runs.set_index("estimator")[["accuracy", "neg_delta_sp", "neg_delta_eo"]].abs()
scores.columns = ["Accuracy", "ΔSP", "ΔEO"]
means = scores.groupby("estimator", sort=False).mean()
print(means.round(1))

# sphinx_gallery_thumbnail_number = 3
_, axes = plt.subplots(1, 3, sharey=True, figsize=(7.5, 3.4), layout="constrained")
for ax, name in zip(axes, scores, strict=True):
    ax.barh(means.index, means[name], color="C0", alpha=0.5)
    ax.plot(scores[name], scores.index, "k.")
    ax.set(title=name, xlabel="Points")
axes[0].invert_yaxis()
plt.show()

# %%
# The bars are means, and the dots are the folds. All three fair methods close most of ΔSP, for two
# points of accuracy or less, and none closes ΔEO. Their gaps differ less than the folds do, so this
# graph does not say which is fairest.
#
# The fits knew the test nodes' groups, so a new graph may show wider gaps.
# :doc:`/gaps` says more on how gaps mislead, and :doc:`/methods` on which method to take.
