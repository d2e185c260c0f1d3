"""
A model within a bound, and its price
=====================================

We want the most accurate model that selects two groups at rates within ten points of each other.
This example fits it, checks its verdict on new nodes, and measures what a tighter bound would cost.
"""

# %%
# The graph
# ---------
# The graph is synthetic. Its labels, its columns and its links all lean on the group, so an
# accurate model selects one group more often. We train on 2,000 labels. The groups of the test
# nodes are hidden from the fit, so that they can check it as new people would.

import matplotlib.pyplot as plt
import pandas as pd

from skfairgraph import FairGNNClassifierCV
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import audit, fairness_scores
from skfairgraph.plot import GroupRatesDisplay

G, y = make_biased_graph(20_000, random_state=0)
train, test = slice(2000), slice(12_000, None)
G_train, y_train = G.hide_groups(test)[train], y[train]
G_test, y_test = G[test], y[test]

# %%
# The model and its verdict
# -------------------------
# :class:`~skfairgraph.FairGNNClassifierCV` blends the most accurate of several models, and then
# sets a decision rule that keeps the bound. ``"delta_sp"`` is the gap in selection rates, or ΔSP.

model = FairGNNClassifierCV(max_gap=0.1, constraint="delta_sp", random_state=0)
model.fit(G_train, y_train)
print(f"The bound is {model.verdict_}.")
print(model.gaps_.round(3))

# %%
# The table gives the gap to expect on new nodes, with its interval. The verdict is "met" because
# the whole interval lies within the bound.
#
# The check on new nodes
# ----------------------
# ``with_rule`` gives a copy of the model with another bound, without training again. A bound of 1
# is no bound at all, so that copy is the plain model. We audit both on the test nodes.

plain = model.with_rule(G_train, y_train, max_gap=1)

_, axes = plt.subplots(2, sharex=True, figsize=(7.5, 4.8), layout="constrained")
for ax, name, each in zip(axes, ["No bound", "Ten points"], [plain, model], strict=True):
    result = audit(each, G_test, y_test)
    GroupRatesDisplay(result).plot(ax)
    ax.set_ylabel(name, fontweight="bold")
    ax.label_outer()
    print(f"{name}: accuracy {result.accuracy:.1%}, ΔSP {result.gaps.value['delta_sp']:.1%}")
axes[1].get_legend().remove()
plt.show()

# %%
# The bound brings the groups' selection rates together. It does not do the same for their true
# positive rates, which change places. Where the groups' base rates differ, an accurate model cannot
# close both gaps, and you must choose the one that matters.
#
# The price of a tighter bound
# ----------------------------
# The same fit serves every bound, so we can try several.

# sphinx_gallery_thumbnail_number = 2
rules = {1: plain, 0.1: model}
rules |= {bound: model.with_rule(G_train, y_train, max_gap=bound) for bound in (0.2, 0.02)}
rows = []
for bound, each in sorted(rules.items(), reverse=True):
    scores = fairness_scores(each, G_test, y_test)
    rows.append((bound, each.verdict_, scores["accuracy"], -scores["neg_delta_sp"]))
prices = pd.DataFrame(rows, columns=["bound", "verdict", "accuracy", "gap"])
print(prices.round(3).to_string(index=False))
print(f"Labels needed to prove two points: about {rules[0.02].labels_needed_}")

_, ax = plt.subplots(figsize=(7.5, 4), layout="constrained")
ax.plot(100 * prices["gap"], 100 * prices["accuracy"], "o-")
for bound, verdict, accuracy, gap in rows:
    label = "no bound" if bound == 1 else f"{100 * bound:g} points: {verdict}"
    ax.annotate(label, (100 * gap, 100 * accuracy), xytext=(8, -12), textcoords="offset points")
ax.set(xlabel="ΔSP on the test nodes, in points", ylabel="Accuracy, in per cent", xlim=(0, 30))
ax.margins(y=0.15)
plt.show()

# %%
# Most of the gap closes for about two points of accuracy. The tightest bound is "unproven", because
# these data cannot measure a gap so finely, and so the test nodes' gap may well lie above it.
# :doc:`/bounds` explains the verdicts and the rule.
