"""A stand-in for a GPU. It computes on the CPU, and refuses what a GPU would refuse.

Its tensors claim to be on the device "meta". They do not mix with those of the CPU, and do not turn
into NumPy arrays unless forced.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
aten = torch.ops.aten
# On a GPU these take tensors of the CPU too: a copy's source, and indices.
_MAY_MIX = {aten.copy_, aten.index, aten.index_put_, aten.index_put, aten._index_put_impl_}


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, local):
        layout = {"strides": local.stride(), "storage_offset": local.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, local.shape, dtype=local.dtype, device=DEVICE, **layout
        )
        tensor.local = local
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _run(operator, args, kwargs or {})


def _run(operator, args, kwargs):
    tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    is_remote = any(isinstance(each, Remote) for each in tensors)
    on_cpu = [each for each in tensors if not isinstance(each, Remote) and each.ndim]
    is_index = operator.overloadpacket in _MAY_MIX - {aten.copy_}
    may_mix = operator.overloadpacket in _MAY_MIX and not (is_index and args[0].is_cpu)
    if is_remote and on_cpu and not may_mix:
        raise RuntimeError(f"{operator} got tensors of two devices.")
    if kwargs.get("device") is not None:
        is_remote, kwargs = kwargs["device"] == DEVICE, {**kwargs, "device": torch.device("cpu")}
    local_args, local_kwargs = tree_map_only(Remote, lambda each: each.local, (args, kwargs))
    result = operator(*local_args, **local_kwargs)
    if args and result is local_args[0] and operator._schema.is_mutable:
        if isinstance(args[0], Remote) and torch.Tag.inplace_view in operator.tags:
            return return_and_correct_aliasing(operator, args, kwargs, args[0])  # a new shape
        return args[0]
    return tree_map_only(torch.Tensor, Remote, result) if is_remote else result


class _Operators(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _run(operator, args, kwargs or {})


class _Transfers(TorchFunctionMode):
    """The ways onto and off a device that pass torch's operators by."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return function(*args, **{**kwargs, "device": "cpu"}).to(DEVICE)
        if args and isinstance(args[0], Remote):
            if function is torch.Tensor.new_tensor:
                return args[0].cpu().new_tensor(*args[1:], **kwargs).to(DEVICE)
            if function is torch.Tensor.tolist or kwargs.get("force"):
                return function(args[0].detach().cpu())
        return function(*args, **kwargs)


@contextmanager
def stand_in():
    with _Transfers(), _Operators():
        yield DEVICE
