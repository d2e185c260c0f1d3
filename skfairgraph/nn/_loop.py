"""The one training loop. A method brings its epoch, and optionally a way to validate."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from ._network import Network
from ._pyg import PyGEncoder
from ._runtime import named_tensors

Epoch = Callable[[int], Mapping[str, Any]]
Validate = Callable[[], Mapping[str, float]]

# The newest epoch's share of the running average starts at 1, so that the first weights are soon
# forgotten, and falls until the average spans about 20 epochs.
_AVERAGE_START, _LEAST_SHARE = 3, 0.05


@dataclass(frozen=True)
class Schedule:
    """When :func:`train` stops, and which weights it keeps.

    Parameters
    ----------
    max_epochs : int
        The largest number of epochs.
    patience : int, default=None
        Training stops after this many epochs without a better score. None runs every epoch.
    min_epochs : int, default=0
        These first epochs cannot be the best, unless they are all there is.
    averages : bool, default=False
        Whether a running average of the weights is validated and kept, in place of the latest.

    Examples
    --------
    >>> from skfairgraph.nn import Schedule
    >>> Schedule(200, patience=50).min_epochs
    0
    """

    max_epochs: int
    patience: int | None = None
    min_epochs: int = 0
    averages: bool = False


def train(
    network: nn.Module,
    run_epoch: Epoch,
    schedule: Schedule,
    *,
    validate: Validate | None = None,
    name: str = "Training",
    verbose: bool | int = False,
) -> tuple[dict[str, np.ndarray], int]:
    """Train a network, and leave it with the weights of its best epoch.

    Parameters
    ----------
    network : torch module
        It is in training mode for each epoch, and in evaluation mode otherwise.
    run_epoch : callable
        Given the epoch's number, it makes the updates and returns the losses by name.
    schedule : Schedule
        When to stop.
    validate : callable, default=None
        After each epoch, it returns figures that include ``"score"``, where higher is better.
        Without it, the last epoch is kept.
    name : str, default="Training"
        What the progress bar and the errors call this fit.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    history : dict of ndarray
        The losses and figures of each epoch.
    best_epoch : int
        The position in ``history`` of the epoch whose weights are kept.

    Raises
    ------
    FloatingPointError
        If a loss is not finite, or if the weights of a :class:`Network` overflow.

    Examples
    --------
    >>> import torch
    >>> from skfairgraph.nn import Adam, Schedule, train
    >>> layer = torch.nn.Linear(1, 1)
    >>> optimiser = Adam(layer.parameters(), learning_rate=0.1)
    >>> def epoch(number):
    ...     optimiser.step(loss := (layer(torch.ones(1)) - 5).square().sum())
    ...     return {"loss": loss}
    >>> history, _ = train(layer, epoch, Schedule(10))
    >>> bool(history["loss"][-1] < history["loss"][0])
    True
    """
    history, set_mode = defaultdict(list), _mode_setter(network)
    tensors: Callable[[], dict[str, Tensor]] = partial(named_tensors, network)
    if isinstance(network, Network) and network._takes_shortcuts:
        tensors = cache(tensors)  # a user's module may replace its tensors, and ours do not
    average = _Average(tensors) if schedule.averages else None
    best_weights, best_score, best_epoch = None, -math.inf, schedule.max_epochs - 1
    with tqdm(range(schedule.max_epochs), name, unit="epoch", disable=not verbose) as progress:
        for epoch in progress:
            set_mode(True)
            figures = _read_losses(run_epoch(epoch), name, epoch)
            if validate is not None:
                if average is not None:
                    average.swap_in(epoch)
                set_mode(False)
                with torch.no_grad():
                    figures.update(validate())
                if epoch >= schedule.min_epochs and figures["score"] > best_score:
                    best_score, best_epoch = figures["score"], epoch
                    best_weights = _copy_of(tensors())
                if average is not None:
                    average.swap_out()
            for term, value in figures.items():
                history[term].append(value)
            if verbose:
                progress.set_postfix(figures, refresh=False)
            if schedule.patience is not None and epoch - best_epoch >= schedule.patience:
                break
    if best_weights is not None:
        _assign(tensors(), best_weights)
    _check_weights(network, name)
    network.eval()
    return {term: np.array(values) for term, values in history.items()}, best_epoch


def _mode_setter(network: nn.Module) -> Callable[[bool], Any]:
    """``network.train``, or a faster equal where no module has a ``train`` of its own."""
    modules = list(network.modules())
    if any(getattr(each.train, "__func__", None) is not nn.Module.train for each in modules):
        return network.train

    def set_mode(training: bool) -> None:
        for module in modules:
            vars(module)["training"] = training

    return set_mode


class _Average:
    """A running average of a network's weights, which stands in for them during validation."""

    def __init__(self, find_tensors: Callable[[], dict[str, Tensor]]) -> None:
        self.find_tensors, self.means = find_tensors, _copy_of(find_tensors())

    def swap_in(self, epoch: int) -> None:
        share = max(_AVERAGE_START / (epoch + _AVERAGE_START), _LEAST_SHARE)
        self.tensors = self.find_tensors()
        self.latest = _copy_of(self.tensors)
        for name, tensor in self.tensors.items():
            if tensor.is_floating_point():
                tensor.copy_(self.means[name].lerp_(tensor, share))

    def swap_out(self) -> None:
        _assign(self.tensors, self.latest)


def _copy_of(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: each.clone() for name, each in tensors.items()}


def _assign(tensors: dict[str, Tensor], values: dict[str, Tensor]) -> None:
    for name, each in tensors.items():
        each.copy_(values[name])


def _read_losses(losses: Any, name: str, epoch: int) -> dict[str, float]:
    if not hasattr(losses, "items"):
        raise TypeError(
            f"An epoch of {name} must return its losses by name, as in {{'loss': loss}}. "
            f"It returned {losses!r}."
        )
    numbers = {
        term: loss.item() if isinstance(loss, Tensor) else float(loss)
        for term, loss in losses.items()
    }
    broken = [f"{term} is {value}" for term, value in numbers.items() if not math.isfinite(value)]
    if broken:
        raise FloatingPointError(
            f"{name} diverged in epoch {epoch}: {', '.join(broken)}. Try a lower learning_rate or "
            "a lower weight on that term, and check X and the edge weights for extreme values."
        )
    return numbers


def _check_weights(network: nn.Module, name: str) -> None:
    """Batch norm can overflow behind a finite loss."""
    has_users_model = any(isinstance(each, PyGEncoder) for each in network.modules())
    if has_users_model or not isinstance(network, Network):  # these may hold infinities on purpose
        return
    if not all(each.isfinite().all() for each in named_tensors(network).values()):
        raise FloatingPointError(
            f"{name} diverged: its weights overflow. Try a lower learning_rate."
        )
