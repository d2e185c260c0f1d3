"""
From a lender's tables to a report
==================================

A lender has a table of past customers, and another of who is linked to whom. This example turns
them into a model within a bound and a report for its review, and then gives reasons for the
decisions on new applicants.
"""

# %%
# The two tables
# --------------
# :download:`lender_tables.py </../examples/gallery/lender_tables.py>` makes up the tables. We write
# them into a temporary folder; name a folder of your own to keep them, the report and the model.

from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import pandas as pd
from lender_tables import write_tables

from skfairgraph import FairGNNClassifierCV, load_model, save_model
from skfairgraph.datasets import read_graph
from skfairgraph.inspection import explain
from skfairgraph.metrics import audit

temporary = TemporaryDirectory()
folder = Path(temporary.name)
write_tables(folder=folder)
for name in ("customers.csv", "links.csv"):
    print(pd.read_csv(folder / name, nrows=3).to_string(index=False), end="\n\n")

# %%
# :func:`~skfairgraph.datasets.read_graph` needs to know which columns have a special role, and
# turns the others into features. With ``split``, it holds out the customers who applied last.

roles = {"id": "id", "label": "repaid", "sensitive": "sex", "split": "applied"}
known = read_graph(folder / "customers.csv", folder / "links.csv", **roles)
G, y, is_late = known.graph, known.target, known.is_held_out
print(f"{(~is_late).sum():,} customers are for training, and {is_late.sum():,} are held out.")

# %%
# The model and its report
# ------------------------
# We ask that women and men be approved at rates within 15 points of each other. The fit sees
# neither the outcome nor the sex of a customer who is held out.

model = FairGNNClassifierCV(max_gap=0.15, constraint="delta_sp", random_state=0)
model.fit(G.hide_groups(is_late)[~is_late], y[~is_late])
save_model(folder / "model.skops", model, known.encoder)

result = audit(model, G[is_late], y[is_late])
result.to_html(folder / "report.html", encoder=known.encoder)
print(f"The bound is {model.verdict_}, and the held-out accuracy is {result.accuracy:.1%}.")
print(result.gaps.round(3))

# %%
# The report is one HTML file, for a reader who does not know the code. It begins like this:
#
# .. image:: /images/report.png
#    :alt: The top of the report, with its verdict and each group's rates
#
# .. warning::
#    This model moves each person's threshold by the sex that their columns and links suggest. In
#    much of lending that is unlawful. :doc:`/bounds` describes ``infer_groups=False``, which turns
#    it off.
#
# New applicants and their reasons
# --------------------------------
# Later, a batch of applicants arrives. The saved encoder reads their table as it read the first,
# and ``context`` places them among the customers that they are linked to.

saved = load_model(folder / "model.skops")
new = read_graph(
    folder / "applicants.csv", folder / "new-links.csv", encoder=saved.encoder, context=G
).graph
temporary.cleanup()

first = new[:8]
reasons = explain(saved.model, first, columns=saved.encoder)
decisions = pd.Series(saved.model.predict(first), reasons.index)
print(reasons.round(2).assign(approved=decisions).to_string())

# %%
# Each row adds up to the applicant's score, less the score of a typical customer. "Neighbours" is
# all that the model reads through the links, and "fairness rule" is how far the bound moved the
# score. Here are the first applicant who is approved and the first who is declined.

_, axes = plt.subplots(1, 2, sharex=True, sharey=True, figsize=(7.5, 3.6), layout="constrained")
for ax, decision, word in zip(axes, ["yes", "no"], ["approved", "declined"], strict=True):
    parts = reasons[decisions == decision].iloc[0]
    ax.barh(parts.index, parts, color=["C0" if part > 0 else "C1" for part in parts])
    ax.axvline(0, color="0.3", linewidth=1)
    ax.set(title=f"{parts.name} is {word}", xlabel="Contribution to the score")
axes[0].invert_yaxis()
plt.show()

# %%
# :doc:`/own-data` does the same job from the command line, and :doc:`/explaining` says how the
# reasons are worked out.
