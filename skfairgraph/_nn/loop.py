"""The one training loop. A method brings its epoch, and optionally a way to validate."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

Epoch = Callable[[int], Mapping[str, Any]]
Validate = Callable[[], Mapping[str, float]]

_NEWEST_SHARE = 0.05


def train(
    network: nn.Module,
    run_epoch: Epoch,
    *,
    name: str,
    max_epochs: int,
    validate: Validate | None = None,
    patience: int | None = None,
    min_epochs: int = 0,
    averages: bool = False,
    verbose: bool | int = False,
) -> tuple[dict[str, np.ndarray], int]:
    """Train ``network``, and return the history and the number of the epoch that it ends with.

    ``run_epoch(number)`` makes one epoch's updates and returns its losses by name. After each,
    ``validate()`` returns figures that include ``"score"``. The network ends with the weights of
    the best score, and training stops after ``patience`` epochs without a better one. The first
    ``min_epochs`` cannot be the best, unless they are all there is. With ``averages``, it is a
    running average of the weights that is validated and kept.
    """
    history, modules = defaultdict(list), list(network.modules())
    # These share the network's memory.
    state = [each for each in network.state_dict().values() if each.is_floating_point()]
    average = _copy_of(state)
    best_state, best_score, best_epoch = state, -math.inf, max_epochs - 1
    with tqdm(range(max_epochs), desc=name, unit="epoch", disable=not verbose) as progress:
        for epoch in progress:
            _set_training(modules, True)
            figures = {term: _number(loss) for term, loss in run_epoch(epoch).items()}
            _check_finite(figures, name, epoch)
            if validate is not None:
                if averages:
                    latest = _copy_of(state)
                    for mean, each in zip(average, state, strict=True):
                        each.copy_(mean.lerp_(each, max(3 / (epoch + 3), _NEWEST_SHARE)))
                _set_training(modules, False)
                with torch.no_grad():
                    figures.update(validate())
                if epoch >= min_epochs and figures["score"] > best_score:
                    best_state, best_score, best_epoch = _copy_of(state), figures["score"], epoch
                if averages:
                    _assign(state, latest)
            for term, value in figures.items():
                history[term].append(value)
            if verbose:
                progress.set_postfix(figures, refresh=False)
            if patience is not None and epoch - best_epoch >= patience:
                break
    if best_state is not state:
        _assign(state, best_state)
    network.eval()
    return {term: np.array(values) for term, values in history.items()}, best_epoch


def _set_training(modules: list[nn.Module], training: bool) -> None:
    for module in modules:  # Module.train() takes as long as a small update does
        vars(module)["training"] = training


def _copy_of(tensors: list[Tensor]) -> list[Tensor]:
    return [each.clone() for each in tensors]


def _assign(tensors: list[Tensor], values: list[Tensor]) -> None:
    for each, value in zip(tensors, values, strict=True):
        each.copy_(value)


def _number(loss: Any) -> float:
    return loss.item() if isinstance(loss, Tensor) else float(loss)


def _check_finite(losses: Mapping[str, float], name: str, epoch: int) -> None:
    broken = [f"{term} is {value}" for term, value in losses.items() if not math.isfinite(value)]
    if broken:
        raise FloatingPointError(
            f"{name} diverged in epoch {epoch}: {', '.join(broken)}. Try a lower learning_rate or "
            "a lower weight on that term, and check X and the edge weights for extreme values."
        )
