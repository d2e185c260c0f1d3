"""
Recommending links within a bound
=================================

A recommender that learns from today's links mostly suggests people of one's own group. This example
bounds that preference, and then sets the mix of groups in each person's list.
"""

# %%
# Pairs of people
# ---------------
# In this made-up network, each person links to the five who are most like them, and we know half of
# their traits. :class:`~skfairgraph.NodePairs` takes every link, and as many pairs without one. A
# pair is either *within* a group or *between* groups, and the gaps are between those two kinds.

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.neighbors import kneighbors_graph

from skfairgraph import FairLinkClassifier, Graph, NodePairs
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import audit

X, _, s = make_biased_graph(2000, group_signal=2, random_state=0)[0]
G = Graph(X[:, ::2], kneighbors_graph(X, 5), s)

P, y = NodePairs.sample(G, random_state=0)
P_train, P_test, y_train, y_test = train_test_split(P, y, random_state=0)
print(f"{(P.s[y == 1] == 'between').mean():.0%} of the links are between the groups.")

# %%
# Predicting links
# ----------------
# We ask that both kinds of pair be predicted as links at rates within ten points of each other. To
# keep that bound, :class:`~skfairgraph.FairLinkClassifier` gives each kind its own threshold. It
# does not see the links among the test pairs. ``with_rule`` gives a copy without the bound.

model = FairLinkClassifier(max_gap=0.1, constraint="delta_sp", n_updates=200, random_state=0)
model.fit(P_train, y_train)
plain = model.with_rule(P_train, y_train, max_gap=1)

print(f"The bound is {model.verdict_}.")
for name, each in [("No bound", plain), ("Ten points", model)]:
    result = audit(each, P_test, y_test)
    rates = result.by_group["selection_rate"]
    print(
        f"{name}: accuracy {result.accuracy:.1%}; it predicts a link for "
        f"{rates['within']:.0%} of the pairs within, and {rates['between']:.0%} between"
    )

# %%
# The bound costs accuracy, because it makes the model predict links between the groups that do not
# exist yet.
#
# Recommending
# ------------
# ``recommend`` lists, for each person, the likeliest people that they have no link to.

print(model.recommend(G[:2], k=3).round(3).to_string(index=False))

# %%
# The bound is about the decisions on pairs like the sampled ones, and promises nothing of the top
# of a list. To set the mix there, pass ``shares``. We count the people of the other group in each
# list of ten.

lists = {
    "No bound": plain.recommend(G, k=10),
    "A bound of ten points": model.recommend(G, k=10),
    "Equal shares": plain.recommend(G, k=10, shares={"within": 0.5, "between": 0.5}),
}
_, axes = plt.subplots(1, 3, sharey=True, figsize=(7.5, 3.2), layout="constrained")
for ax, (name, pairs) in zip(axes, lists.items(), strict=True):
    is_between = pd.Series(s[pairs["source"]] != s[pairs["target"]])
    counts = is_between.groupby(pairs["source"]).sum()
    ax.hist(counts, bins=range(12), align="left", rwidth=0.85)
    ax.set(title=name, xticks=range(0, 11, 2))
    print(
        f"{name}: {is_between.mean():.0%} of the suggestions are between the groups, "
        f"and {(counts == 0).mean():.0%} of the lists have none"
    )
axes[0].set_ylabel("Lists")
axes[1].set_xlabel("People of the other group in a list of ten")
plt.show()

# %%
# The bound moves the lists only a little, and about one in ten still has nobody of the other group.
# With equal shares, every list has five. :doc:`/links` has more on pairs, bounds and shares.
