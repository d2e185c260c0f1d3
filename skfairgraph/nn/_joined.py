"""A built-in encoder and its head in one pass, with the small weight matrices multiplied first.

Linear layers that follow each other are one layer, and aggregation commutes with them. So the last
layer of a GCN or a GAT aggregates a column for each class, and not one for each hidden unit. The
tests hold the output and the gradients to those of the layers in turn.
"""

from itertools import takewhile
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from .._tasks.logits import affine_by_class
from ._activations import activate
from ._batches import Batch, Block
from ._encoders import Attention, Encoder
from ._layers import affine
from ._sparse import SparseMatrix

# SAGE's interleaved matrices, for as long as their batches come again.
_with_own_rows: WeakKeyDictionary[SparseMatrix, SparseMatrix] = WeakKeyDictionary()


def joined_output(encoder: Encoder, head: nn.Linear, batch: Batch) -> Tensor:
    """``head(encoder(batch))``, within rounding."""
    batch, layers = batch.aggregated(), [list(each) for each in encoder.layers]
    layers[-1].append(head)
    # The first layers have no block where their input is aggregated already.
    h, blocks = batch.x, [None] * (len(layers) - len(batch.blocks)) + list(batch.blocks)
    for parts, block in zip(layers, blocks, strict=True):
        linear = list(takewhile(lambda each: isinstance(each, nn.Linear | Attention), parts))
        if isinstance(linear[0], Attention):
            assert block is not None
            h = _attend(linear[0], linear[1:], h, block)
        elif block is None and linear[-1] is head and isinstance(h, Tensor):
            h = affine_by_class(h, *_joined(linear))
        else:
            h = _convolve(*_joined(linear), h, block, encoder.plan.keeps_own)
        h = activate(h, [each for each in parts[len(linear) :] if each is not head])
    return h if linear[-1] is head else head(h)


def _joined(layers: list[Any]) -> tuple[Tensor, Any]:
    """The weight and the bias of these linear layers in a row."""
    *earlier, last = layers
    weight, bias = last.weight, last.bias
    for layer in reversed(earlier):
        bias = bias if layer.bias is None else torch.addmv(bias, weight, layer.bias)
        weight = weight.mm(layer.weight)
    return weight, bias


def _convolve(weight: Tensor, bias: Any, h: Any, block: Block | None, keeps_own: bool) -> Tensor:
    """A linear layer and its aggregation, in the order that aggregates fewer columns."""
    if block is None:
        return affine(h, weight, bias)
    if keeps_own:
        # One product gives each target's mean and its own row, side by side in memory.
        if block.matrix not in _with_own_rows:
            _with_own_rows[block.matrix] = block.matrix.interleaved(block.targets)
        both = _with_own_rows[block.matrix] @ h
        return affine(both.view(len(block.targets), -1), weight, bias)
    if len(weight) < h.shape[1]:
        return block.matrix @ affine(h, weight, None) + bias
    return affine(block.matrix @ h, weight, bias)


def _attend(attention: Attention, after: list[Any], h: Any, block: Block) -> Tensor:
    """Attention and the linear layers ``after`` it, with only their outputs aggregated."""
    if not after:
        return attention(h, block)
    weight, bias = _joined(after)
    outputs = torch.cat([attention.source[None], attention.target[None], weight])
    columns = affine(h, outputs.mm(attention.linear.weight), None)
    means = attention.weighted_means(columns[:, 2:], columns[:, 0], columns[:, 1], block)
    return means + torch.addmv(bias, weight, attention.bias)
