"""How the guard learns to keep a node's inputs and to drop its group.

A decoder rebuilds the inputs from the code and the group, so the code gains nothing by holding the
group. An adversary finds fine differences between the groups' codes, a kernel penalty closes the
coarse ones, and the code's bit rate is penalised. The constants come from trials, on the graphs
that ``examples/papers/leakage.py`` marks. Run it after any change to them.
"""

from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional

from ..._graph.categories import UNKNOWN
from ..._tasks.logits import one_hot
from ..._utils.seeds import private_generator
from ...nn import Adam, Adversary, Epoch
from .guard import CODE_SCALE, GUARD_WIDTH, Guard, make_mlp
from .training import Settings

_UPDATES_AN_EPOCH = 6  # small ones, which together cost a third of one update of the GNNs
_BATCH_SIZE = 384  # with fewer nodes, the adversary's noise drowns the decoder's gradient
# An adversary that lags behind is dodged and not beaten, so it learns faster and more often.
_LEARNING_RATE, _ADVERSARY_LEARNING_RATE, _ADVERSARY_UPDATES = 3e-3, 1e-2, 3
_ADVERSARY_WEIGHT = 5.0  # more costs the label and hides no better
_ADVERSARY_DECAY = 1.5  # over the number of nodes, or it learns a small graph by heart
_MMD_WEIGHT = 60.0  # enough to merge the values of a discrete column that tells the groups apart
_BIT_RATE_WEIGHT = 0.035  # at which rounding costs about 7 % of the inputs' variance
# The guard's weight decay is this over the nodes times the columns. It keeps the guard of a small
# graph simple enough to hide new nodes too. The least counts keep it from emptying the code.
_GUARD_DECAY, _LEAST_NODES, _LEAST_COLUMNS = 40.0, 400, 8
_CONTEXT_WEIGHT = 2 / 3  # beside lam; with more, a label that depends on own columns suffers
# Times lam. Many axes of wide features are noise, which the context averages out.
_AXES_WEIGHT = 0.2
_ROUNDING_VARIANCE = 1 / 12  # that of uniform noise over one step of the code
_UNLINKED_SHARE = 0.2  # of the nodes drawn, which are shown as they would be without their links
_FULL_GROUP = 1000  # a smaller group is drawn less often, or the same few nodes would fill batches
_MAX_NODES = 100_000  # of known and of unknown group each; all updates together draw few more


class NodesByGroup:
    """Draws nodes with their groups, and the groups about equally often.

    A node of unknown group is drawn into each group by the chance that a linear model gives it.
    Without those nodes, a guard on a small graph hides the groups only where it knows them.

    ``inputs`` has all nodes twice: as they are, and without their links. A guard that saw only the
    first would cancel a node's columns against its context, and expose a newcomer who has no links.
    """

    def __init__(self, inputs: Tensor, group_codes: np.ndarray, rng: np.random.Generator) -> None:
        known, unknown = (
            rng.permutation(np.flatnonzero(each))[:_MAX_NODES]
            for each in (group_codes != UNKNOWN, group_codes == UNKNOWN)
        )
        _, groups, sizes = np.unique(group_codes[known], return_inverse=True, return_counts=True)
        chances, self.n_groups = one_hot(groups, len(sizes)), len(sizes)
        if len(unknown):
            features = inputs[0].numpy(force=True)
            model = LogisticRegression(C=0.1, max_iter=1000).fit(features[known], groups)
            # Guesses show only what is linear, so they never outweigh the known groups.
            weight = min(1, len(known) / len(unknown))
            chances = np.vstack([chances, weight * model.predict_proba(features[unknown])])
        shares = np.minimum(sizes, _FULL_GROUP) / np.minimum(sizes, _FULL_GROUP).sum()
        self.shares = inputs.new_tensor(shares)
        self.n_effective = 1 / (shares**2 / sizes).sum()  # the effective sample size of the draws
        self._inputs, self._rng = inputs[:, torch.tensor(np.append(known, unknown))], rng
        self._cumulative = np.cumsum(chances * shares / chances.sum(axis=0, dtype=float))

    def draw(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """The inputs and one-hot groups of some nodes, and a column that marks the unlinked."""
        cells = self._cumulative.searchsorted(self._rng.random(count) * self._cumulative[-1])
        drawn = np.stack([*divmod(cells, self.n_groups), self._rng.random(count) < _UNLINKED_SHARE])
        nodes, groups, is_unlinked = torch.tensor(drawn, device=self.shares.device)
        memberships = functional.one_hot(groups, self.n_groups).float()
        return self._inputs[is_unlinked, nodes], memberships, is_unlinked.float().unsqueeze(1)


def make_guard_epoch(
    guard: Guard, inputs: Tensor, group_codes: np.ndarray, settings: Settings
) -> Epoch:
    """The epoch, given the guard's inputs with and without links, and each node's group."""
    hides = settings.alpha > 0 and len(np.unique(group_codes[group_codes != UNKNOWN])) > 1
    # Both β and γ weigh what is kept. The floor is for a user who turns both off.
    strength = settings.alpha / max(settings.beta + settings.gamma, 0.01) if hides else 0.0
    own_weight = settings.lam * (_AXES_WEIGHT if guard.is_cut else 1)
    rng = private_generator(settings.seed)
    nodes = NodesByGroup(inputs, group_codes if hides else np.zeros_like(group_codes), rng)
    size, n_groups, device = guard.code_size, nodes.n_groups, inputs.device
    decoder = make_mlp(size + n_groups, GUARD_WIDTH, inputs.shape[2]).to(device)
    parameters = [*guard.parameters(), *decoder.parameters()]
    n_cells = max(nodes.n_effective, _LEAST_NODES) * max(guard.n_own, _LEAST_COLUMNS)
    optimiser = Adam(parameters, _LEARNING_RATE, _GUARD_DECAY / n_cells)
    model = make_mlp(size + 1, GUARD_WIDTH, GUARD_WIDTH, n_groups).to(device)
    decay = _ADVERSARY_DECAY / nodes.n_effective
    adversary = Adversary(model, Adam(model.parameters(), _ADVERSARY_LEARNING_RATE, decay))

    def encode(batch: Tensor) -> tuple[Tensor, Tensor]:
        """The centred code, and the same with noise, which stands in for rounding."""
        code = guard.encode(batch)
        code = code - code.mean(dim=0)
        return code, code + (torch.rand_like(code) - 0.5)

    def adversarial_loss(whitened: Tensor, memberships: Tensor, whitening: Tensor) -> Tensor:
        """Train the adversary on other nodes, and return minus its loss on these."""
        others, groups, is_unlinked = nodes.draw(_BATCH_SIZE * _ADVERSARY_UPDATES)
        with torch.no_grad():
            _, noisy = encode(others)
            examples = torch.cat([noisy @ whitening, is_unlinked], dim=1)
        for part in zip(examples.split(_BATCH_SIZE), groups.split(_BATCH_SIZE), strict=True):
            adversary.learn(*part)
        return -adversary.loss(whitened, memberships)

    def update() -> dict[str, Any]:
        batch, memberships, is_unlinked = nodes.draw(_BATCH_SIZE)
        code, noisy = encode(batch)
        rebuilt = decoder(torch.cat([noisy / CODE_SCALE, 2 * (memberships - nodes.shares)], dim=1))
        own, context = (rebuilt - batch).square().tensor_split([guard.n_own], dim=1)
        own = own * guard.offsets.stretch.square()  # in units of the spread within a group
        # Without links, a node's context only repeats its own columns.
        errors = own_weight * own.sum() + _CONTEXT_WEIGHT * (context * (1 - is_unlinked)).sum()
        distortion = errors / (_BATCH_SIZE * guard.n_own * (own_weight + _CONTEXT_WEIGHT))
        # In proportion to the bits that a normal code of this variance needs once it is rounded.
        rate = (code.square().mean(dim=0) / _ROUNDING_VARIANCE).log1p().sum() / guard.n_own
        adversarial = mmd = distortion.new_zeros(())
        if hides:
            whitening = _whitening(code)
            whitened = torch.cat([noisy @ whitening, is_unlinked], dim=1)
            adversarial = adversarial_loss(whitened, memberships, whitening)
            mmd = kernel_discrepancy(whitened, memberships, nodes.shares)
        hiding = _ADVERSARY_WEIGHT * adversarial + _MMD_WEIGHT * mmd
        optimiser.step(distortion + _BIT_RATE_WEIGHT * strength**0.5 * rate + strength * hiding)
        terms = {"distortion": distortion, "rate": rate, "adversarial": adversarial, "mmd": mmd}
        return {f"guard_{name}": value for name, value in terms.items()}

    def epoch(number: int) -> dict[str, Any]:
        # The guard comes to rest in the second half, so that the adversary has seen its last form.
        optimiser.learning_rate = _LEARNING_RATE * min(1, 2 * (1 - number / settings.max_epochs))
        for _ in range(_UPDATES_AN_EPOCH):
            terms = update()
        return terms

    return epoch


def kernel_discrepancy(whitened: Tensor, memberships: Tensor, shares: Tensor) -> Tensor:
    """The squared MMD between each group and all nodes, as a mean weighted by their shares.

    It pulls together even codes so far apart that the adversary is sure, and gives no gradient.
    The kernel is exp(−d) + exp(−4 d), for the mean squared difference d between two codes.
    """
    n_nodes, size = whitened.shape
    contrasts = (memberships - shares) / shares.sqrt()
    pairs = (contrasts @ contrasts.T).fill_diagonal_(0) / (n_nodes * (n_nodes - 1))
    squares = whitened.square().sum(dim=1) / size
    kernel = torch.addmm(
        squares[:, None] + squares, whitened, whitened.T, beta=-1, alpha=2 / size
    ).exp()
    return ((kernel + kernel.square().square()) * pairs).sum()


@torch.no_grad()
def _whitening(code: Tensor) -> Tensor:
    """The matrix that gives the noisy code unit covariance.

    Without it the group hides in directions of little variance, which a network is slow to find.
    """
    identity = torch.eye(code.shape[1], device=code.device, dtype=torch.float64)
    covariance = code.double().T.cov() + _ROUNDING_VARIANCE * identity
    root = torch.linalg.cholesky(covariance, upper=True)
    return torch.linalg.solve_triangular(root, identity, upper=True).float()
