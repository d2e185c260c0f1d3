"""
An embedding that hides the group
=================================

Sometimes you must hand over features before you know what they will be used to predict. This
example learns an embedding with Graphair, and checks both what it hides and what it keeps.
"""

# %%
# Three sets of features
# ----------------------
# :class:`~skfairgraph.GraphairTransformer` learns from the graph and the groups, and needs no
# labels. ``alpha`` is the weight of hiding the group, so ``alpha=0`` gives an ordinary embedding to
# compare with. We hide the groups of half of the nodes from the fit, and measure on those.
#
# These fits are shorter than the default, which is enough for this small synthetic graph.

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from skfairgraph import GraphairTransformer
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import fairness_scores, leakage

G, y = make_biased_graph(2000, random_state=0)
known, new = slice(1000), slice(1000, None)
G_fit = G.hide_groups(new)

graphair = GraphairTransformer(warmup_epochs=10, max_epochs=20, random_state=0)
features = {"Raw columns": G}
for name, alpha in [("Ordinary embedding", 0), ("Fair embedding", 1)]:
    features[name] = graphair.set_params(alpha=alpha).fit(G_fit).transform(G)

# %%
# What it hides
# -------------
# :func:`~skfairgraph.metrics.leakage` trains a linear model and boosted trees to recover the group,
# and gives their held-out AUC. At 0.5 they do no better than chance.

print(pd.DataFrame({name: leakage(Z[new]) for name, Z in features.items()}).T.round(2))

# %%
# The ordinary embedding gives the group away more than the raw columns do, because it also reads
# the links. In the fair one, neither model finds it. To see this, we find the direction that best
# parts the groups among the known nodes, and plot the new nodes along it.

_, axes = plt.subplots(1, 3, sharey=True, figsize=(7.5, 3.2), layout="constrained")
for ax, (name, Z) in zip(axes, features.items(), strict=True):
    direction = LinearDiscriminantAnalysis().fit(Z[known].X, G[known].s)
    positions = direction.transform(Z[new].X)[:, 0]
    for group in (0, 1):
        members = positions[G[new].s == group]
        ax.hist(members, bins=24, range=(-6, 6), alpha=0.6, label=f"Group {group}")
    ax.set_title(name)
    ax.margins(y=0.3)
axes[0].set_ylabel("New nodes")
axes[0].legend(frameon=False)
axes[1].set_xlabel("Position along the direction that best parts the groups")
plt.show()

# %%
# What it keeps
# -------------
# Any scikit-learn classifier can follow Graphair in a pipeline, and a search can tune both.
# Graphair's fit is the same in every fold, so with an integer ``random_state`` the folds share it.
# Workers of ``n_jobs`` get copies of the graph, and need ``memory=``, a folder, to share it too.

pipeline = Pipeline([("embed", graphair), ("classify", LogisticRegression(max_iter=1000))])
grid = {"embed__alpha": [0, 1], "classify__C": [0.01, 1]}
search = GridSearchCV(pipeline, grid, scoring=fairness_scores, refit="balanced_tradeoff", cv=3)
search.fit(G_fit[known], y[known])

results = pd.DataFrame(search.cv_results_["params"])
for score in ("accuracy", "neg_delta_sp", "neg_delta_eo"):
    results[score] = search.cv_results_[f"mean_test_{score}"]
print(results.round(3).to_string(index=False))

scores = fairness_scores(search, G[new], y[new])
print(f"\nThe best is {search.best_params_}.")
print(f"On the new nodes: accuracy {scores['accuracy']:.1%}, ΔSP {-scores['neg_delta_sp']:.1%}")

# %%
# The logistic regression knows nothing of fairness. Yet on the fair embedding its gap in selection
# rates (ΔSP) mostly closes, for about five points of accuracy. :doc:`/methods` gives the limits of
# Graphair.
