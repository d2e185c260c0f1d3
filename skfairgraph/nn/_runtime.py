"""Devices, seeds and torch's global state, and networks as plain arrays."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from threading import RLock
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from .._utils.params import Rule

Module = TypeVar("Module", bound=nn.Module)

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
    """Run torch from a seed and with its usual settings, and leave the caller's as they were.

    Inside, new tensors are float32 and on the CPU, gradients are on, and autocast is off. torch has
    one generator a process, which users' own layers draw from too, so threads take turns here.

    Parameters
    ----------
    seed : int
        Fixes all of torch's draws.
    device : torch.device, default=None
        A GPU whose generator is to be seeded too.
    work : float, default=inf
        The number of multiply-adds in one update. Small updates run on one thread.

    Examples
    --------
    >>> import torch
    >>> from skfairgraph.nn import seeded
    >>> with torch.inference_mode(), seeded(0):
    ...     torch.is_grad_enabled()
    True
    """
    gpus = [device] if device is not None and device.type == "cuda" else []
    with _generator_lock, ExitStack() as stack:
        if torch.get_default_device().type != "cpu":  # this slows every call, so only if needed
            stack.enter_context(torch.device("cpu"))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for kind in {"cpu", *(gpu.type for gpu in gpus)}:
            stack.enter_context(torch.autocast(kind, enabled=False))
        stack.enter_context(torch.random.fork_rng(gpus, device_type="cuda"))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu.index].manual_seed(seed)
        torch.set_num_threads(torch.get_num_threads() if work >= _WORTH_THREADS else 1)
        torch.set_default_dtype(torch.float32)
        yield


def named_tensors(network: nn.Module) -> dict[str, Tensor]:
    """A network's parameters and buffers, sharing its memory.

    ``state_dict`` would give a copy for a PyG layer under spectral normalisation.
    """
    return {
        name: each.detach()
        for name, each in chain(network.named_parameters(), network.named_buffers())
    }


def export_weights(network: nn.Module) -> dict[str, np.ndarray]:
    """The weights as NumPy arrays, which load anywhere and run no code when they do."""
    return {name: each.cpu().numpy().copy() for name, each in named_tensors(network).items()}


@contextmanager
def restored(
    build: Callable[[], Module], weights: dict[str, np.ndarray], seed: int, work: float = np.inf
) -> Iterator[tuple[Module, torch.dtype]]:
    """A fitted network to predict with on the CPU, and its dtype.

    It is built from the seed of its fit, for the sake of random constants outside its weights. A
    built-in encoder runs in float64, so that a node's result does not depend on the others in its
    batch. A user's model always reads the whole graph, and stays in float32.
    """
    with seeded(seed, work=work):
        network: Any = build()
        tensors = named_tensors(network)
        if _shapes(tensors) != _shapes(weights):
            raise ValueError(
                "The fitted weights do not match the network that the parameters describe. If "
                "they were changed after fit, fit again."
            )
        for name, tensor in tensors.items():
            tensor.copy_(torch.tensor(weights[name]))
        dtype = torch.float32 if network.encoder.plan.whole_graph else torch.float64
        network.to(dtype).eval()
        with torch.no_grad():
            yield network, dtype


def _shapes(arrays: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(each.shape) for name, each in arrays.items()}
