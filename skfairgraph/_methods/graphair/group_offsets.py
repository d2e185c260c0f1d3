"""Where the guard starts: a node's columns, less the mean of the group that they point to."""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from ..._graph.categories import UNKNOWN
from ..._utils.seeds import private_generator

_MIN_GROUP = 20  # the mean of fewer nodes is mostly noise, and comes close to one person's row
_MAX_GROUP = 10_000  # more would hardly move a mean
# Times the logits of the guess. A soft guess only shrinks the shift between the groups' values,
# and a firm one removes it.
_SHARPNESS = 4.0
_MAX_STRETCH = 5.0  # for a column that is nothing but the group
_LEAST_VARIANCE = 1e-6  # so that a constant column is not stretched


class GroupOffsets(nn.Module):
    """Takes the likeliest group's mean off the columns, and restores their variance.

    A score that is biased against one group holds both the group and what is worth keeping. The
    nearest way for gradients to hide the group is to drop that column. From here, they keep it.
    Until it is fitted, it changes nothing.
    """

    weight: Tensor
    bias: Tensor
    means: Tensor
    stretch: Tensor

    def __init__(self, n_columns: int, n_groups: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(n_groups, n_columns))
        self.register_buffer("bias", torch.zeros(n_groups))
        self.register_buffer("means", torch.zeros(n_groups, n_columns))
        self.register_buffer("stretch", torch.ones(n_columns))

    def fit(self, columns: Tensor, codes: np.ndarray) -> None:
        """Learn to guess the group from the columns, given the code of each node's group."""
        groups = np.flatnonzero(np.bincount(codes[codes != UNKNOWN]) >= _MIN_GROUP)
        if len(groups) < 2:
            return
        rng, all_columns = private_generator(), columns.numpy(force=True)
        members = [rng.permutation(np.flatnonzero(codes == each))[:_MAX_GROUP] for each in groups]
        nodes = np.concatenate(members)
        X, codes = all_columns[nodes], codes[nodes]
        model = LogisticRegression(C=0.1, max_iter=1000).fit(X, codes)

        weight, means = np.zeros((2, *self.means.shape))
        bias = np.full(len(means), np.finfo(np.float32).min)  # a small group is never guessed
        bias[groups] = 0
        scored = groups[-len(model.coef_) :]  # of two groups, scikit-learn scores only the second
        weight[scored], bias[scored] = _SHARPNESS * model.coef_, _SHARPNESS * model.intercept_
        means[groups] = [all_columns[each].mean(axis=0) for each in members]
        total, within = (each.var(axis=0) + _LEAST_VARIANCE for each in (X, X - means[codes]))
        stretch = np.minimum(np.sqrt(total / within), _MAX_STRETCH)
        fitted = {"weight": weight, "bias": bias, "means": means, "stretch": stretch}
        self.load_state_dict({name: torch.tensor(each) for name, each in fitted.items()})

    def forward(self, columns: Tensor) -> Tensor:
        guess = nn.functional.linear(columns, self.weight, self.bias).softmax(dim=1)
        return (columns - guess @ self.means) * self.stretch
