"""Devices, seeds and threads, and networks as plain arrays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from .._params import Rule

Network = TypeVar("Network", bound=nn.Module)

DEVICE = Rule(
    "'auto', or a torch device such as 'cpu' or 'cuda'",
    lambda value: isinstance(value, str | torch.device),
)

# Multiply-adds in one update. Below these, starting threads or kernels costs more than it saves.
_WORTH_THREADS = 2e6
_WORTH_A_GPU = 1e8

_generator_lock = RLock()


def choose_device(device: Any, work: float) -> torch.device:
    """The device for updates that each take about ``work`` multiply-adds."""
    if device == "auto":
        device = "cuda" if work >= _WORTH_A_GPU and torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f"device={device!r} cannot be used ({error}). Pass 'auto' or 'cpu'."
        ) from error


@contextmanager
def seeded(seed: int, device: torch.device | None = None, work: float = np.inf) -> Iterator[None]:
    """Draw from ``seed`` inside, and leave torch's generators and settings as they were.

    torch has one generator a process, which users' own layers draw from too, so threads take
    turns here. Processes do not wait for each other.
    """
    gpus = [device] if device is not None and device.type == "cuda" else []
    with _generator_lock, torch.random.fork_rng(gpus, device_type="cuda"), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu.index].manual_seed(seed)
        n_threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
        torch.set_num_threads(n_threads if work >= _WORTH_THREADS else 1)
        torch.set_default_dtype(torch.float32)
        try:
            yield
        finally:
            torch.set_num_threads(n_threads)
            torch.set_default_dtype(dtype)


def export_weights(network: nn.Module) -> dict[str, np.ndarray]:
    """The weights as NumPy arrays, which load anywhere and run no code when they do."""
    return {name: each.cpu().numpy().copy() for name, each in network.state_dict().items()}


def restore(build: Callable[[], Network], weights: dict[str, np.ndarray]) -> Network:
    """A network for prediction, on the CPU.

    It runs in float64, so that a node's result does not depend on the others in its batch.
    """
    with seeded(0):
        network = build()
    network.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
    return network.double().eval().requires_grad_(False)
