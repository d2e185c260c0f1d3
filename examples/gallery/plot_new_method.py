"""
A fair method of your own
=========================

A new method needs only its loss and its updates, in ordinary torch. This example writes one that
matches the groups' mean embeddings, tests it, and measures what its weight does.
"""

# %%
# The method
# ----------
# The method lives in a file of its own,
# :download:`new_method.py </../examples/gallery/new_method.py>`. It says what happens in one epoch,
# and :class:`~skfairgraph.base.NetworkClassifier` brings the rest: the input checks, the encoders,
# the batches, early stopping and prediction.
#
# .. literalinclude:: /../examples/gallery/new_method.py
#
# Testing it
# ----------
# :func:`~skfairgraph.testing.check_graph_estimator` holds it to the same contract as the built-in
# methods, and raises an error if it breaks any part. A few epochs are enough for that.

import matplotlib.pyplot as plt
import pandas as pd
from new_method import MeanMatchingClassifier

from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import fairness_scores
from skfairgraph.testing import check_graph_estimator

passed = check_graph_estimator(MeanMatchingClassifier(max_epochs=3))
print(f"It passed {len(passed)} checks.")

# %%
# What the weight does
# --------------------
# We fit it with several weights, of which zero gives a plain network. The test nodes' groups are
# hidden from the fit. ΔSP is the gap in selection rates, and ΔEO the gap in true positive rates.

G, y = make_biased_graph(4000, random_state=0)
train, test = slice(1500), slice(2000, None)
G_train = G.hide_groups(test)[train]

models, rows = {}, {}
for lam in (0, 0.1, 0.3, 1):
    models[lam] = MeanMatchingClassifier(lam=lam, random_state=0).fit(G_train, y[train])
    rows[lam] = fairness_scores(models[lam], G[test], y[test])
scores = 100 * pd.DataFrame(rows).T[["accuracy", "neg_delta_sp", "neg_delta_eo"]].abs()
scores.columns = ["Accuracy", "ΔSP", "ΔEO"]
print(scores.rename_axis("lam").round(1))

# %%
# Whatever an epoch returns is kept in ``history_``, so we can also watch the distance between the
# groups during training.

_, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
for lam, model in models.items():
    left.plot(model.history_["distance"], label=f"λ = {lam}")
    right.plot(scores.loc[lam, "ΔSP"], scores.loc[lam, "Accuracy"], "o", label=f"λ = {lam}")
left.set(title="In training", xlabel="Epoch", ylabel="Distance of the groups' means")
right.set(title="On the test nodes", xlabel="ΔSP, in points", ylabel="Accuracy, in per cent")
right.legend()
plt.show()

# %%
# A larger weight draws the groups' means closer and narrows ΔSP, and it costs accuracy. The table
# shows that ΔEO narrows at first and then opens again, because the groups' base rates differ.
#
# The class also works in pipelines, searches, :func:`~skfairgraph.compare` and
# :func:`~skfairgraph.metrics.audit`. :doc:`/extending` lists all that a method can change.
