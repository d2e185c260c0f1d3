"""Sparse matrices for torch whose products, and their gradients, cost one pass over the entries."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from .._utils.compiled import ANY_ORDER, compiled


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where the entries of a CSR matrix are."""

    indptr: Tensor
    columns: Tensor
    n_columns: int

    @classmethod
    def of(cls, matrix: Any, device: Any = "cpu") -> "Pattern":
        columns = torch.tensor(matrix.indices, device=device)
        indptr = torch.tensor(matrix.indptr, dtype=columns.dtype, device=device)
        return cls(indptr, columns, matrix.shape[1])

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def rows(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.indptr.diff())

    @cached_property
    def edge_index(self) -> Tensor:
        """The entries as PyG's edges, from column to row."""
        return torch.stack([self.columns, self.rows]).long()

    @cached_property
    def transposed(self) -> tuple["Pattern", Tensor]:
        """The transposed pattern, and the entry of this one that each of its entries is."""
        columns = self.columns.cpu().numpy()
        numbered = sparse.csr_array(
            (np.arange(len(columns), dtype=columns.dtype), columns, self.indptr.cpu().numpy()),
            shape=(self.n_rows, self.n_columns),
        ).T.tocsr()
        device = self.columns.device
        return Pattern.of(numbered, device), torch.as_tensor(numbered.data, device=device)

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        """``left @ right.T`` at the entries alone."""
        return _Dots.apply(self, left, right)

    def row_sums(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.n_rows).index_add(0, self.rows, values)

    def relative_exp(self, scores: Tensor) -> Tensor:
        """The softmax of each row's scores, times the constant that makes the largest 1."""
        peaks = torch.segment_reduce(scores.detach(), "max", offsets=self.indptr)
        return (scores - peaks.index_select(0, self.rows)).exp_()


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """A pattern with values. ``matrix @ dense`` has a gradient for the values too."""

    pattern: Pattern
    values: Tensor

    @classmethod
    def of(cls, matrix: Any, device: Any = "cpu", dtype: Any = torch.float32) -> "SparseMatrix":
        """From a SciPy CSR array."""
        values = torch.tensor(matrix.data, dtype=dtype, device=device)
        return cls(Pattern.of(matrix, device), values)

    def __matmul__(self, dense: Tensor) -> Tensor:
        return _Product.apply(self, self.values, dense)

    @cached_property
    def transposed(self) -> "SparseMatrix":
        """The transpose, whose values get no gradient."""
        pattern, order = self.pattern.transposed
        return SparseMatrix(pattern, self.values.detach().index_select(0, order))

    def interleaved(self, rows: Tensor) -> "SparseMatrix":
        """A matrix of twice the rows, whose product with h alternates ``self @ h`` and ``h[rows]``.

        Each added row has a single entry of 1.
        """
        indptr, columns = self.pattern.indptr, self.pattern.columns
        starts = indptr + torch.arange(len(indptr), dtype=indptr.dtype, device=indptr.device)
        # The new positions of the added entries, and of the old ones.
        added, n_entries = starts[1:] - 1, len(columns) + len(rows)
        moved = torch.arange(len(columns), device=rows.device) + self.pattern.rows
        indptr = functional.pad(torch.stack([added, starts[1:]], dim=1).flatten(), (1, 0))
        new_columns, values = columns.new_empty(n_entries), self.values.new_ones(n_entries)
        new_columns[moved], new_columns[added] = columns, rows.to(columns.dtype)
        values[moved] = self.values
        return SparseMatrix(Pattern(indptr, new_columns, self.pattern.n_columns), values)

    def detach(self) -> "SparseMatrix":
        return SparseMatrix(self.pattern, self.values.detach())

    def select(self, is_kept: Tensor) -> "SparseMatrix":
        """The matrix with only some of its entries."""
        pattern = self.pattern
        indptr = functional.pad(is_kept.cumsum(0), (1, 0))[pattern.indptr].to(pattern.indptr.dtype)
        kept = Pattern(indptr, pattern.columns[is_kept], pattern.n_columns)
        return SparseMatrix(kept, self.values[is_kept])

    def to_scipy(self) -> Any:
        tensors = self.values, self.pattern.columns, self.pattern.indptr
        shape = self.pattern.n_rows, self.pattern.n_columns
        return sparse.csr_array(tuple(each.numpy(force=True) for each in tensors), shape=shape)


@dataclass(frozen=True, eq=False)
class SparseProduct:
    """Sparse matrices that are multiplied from the right, so that their product never fills in."""

    factors: tuple[SparseMatrix, ...]

    def __matmul__(self, dense: Tensor) -> Tensor:
        for factor in reversed(self.factors):
            dense = factor @ dense
        return dense

    def column_sizes(self) -> Tensor:
        """Each column's root mean square, or less where several paths lead to an entry."""
        first = self.factors[0]
        squares = first.values.new_full((first.pattern.n_rows, 1), 1 / first.pattern.n_rows)
        for factor in self.factors:
            squares = _transposed_product(factor.pattern, factor.values**2, squares)
        return squares.squeeze(1).sqrt()


def _product(pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
    # A weighted bag of embeddings is a CSR product, and torch's fastest one.
    return functional.embedding_bag(
        pattern.columns,
        dense.detach().contiguous(),
        pattern.indptr,
        mode="sum",
        per_sample_weights=values.detach().contiguous(),
        include_last_offset=True,
    )


def _transposed_product(pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
    transposed, order = pattern.transposed
    return _product(transposed, values.index_select(0, order), dense)


def _dots(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    if left.device.type != "cpu":
        return (left[pattern.rows] * right[pattern.columns]).sum(dim=1)
    tensors = pattern.indptr, pattern.columns, left, right
    return torch.from_numpy(_dots_cpu(*(each.detach().contiguous().numpy() for each in tensors)))


@compiled(fastmath=ANY_ORDER)
def _dots_cpu(
    indptr: np.ndarray, columns: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    dots = np.empty(len(columns), dtype=left.dtype)
    for row in range(len(indptr) - 1):
        # Unsigned, or numba would check at every read whether a position counts from the end.
        for entry in range(np.uintp(indptr[row]), np.uintp(indptr[row + 1])):
            column, total = np.uintp(columns[entry]), left.dtype.type(0)
            for k in range(left.shape[1]):
                total += left[row, k] * right[column, k]
            dots[entry] = total
    return dots


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: SparseMatrix, values: Tensor, dense: Tensor) -> Tensor:
        context.matrix = matrix
        context.save_for_backward(values, dense)
        return _product(matrix.pattern, values, dense)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        matrix, (_, dense), (gradient,) = context.matrix, context.saved_tensors, gradients
        _, for_values, for_dense = context.needs_input_grad
        return (
            None,
            _dots(matrix.pattern, gradient, dense) if for_values else None,
            _product(matrix.transposed.pattern, matrix.transposed.values, gradient)
            if for_dense
            else None,
        )


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        context.pattern = pattern
        context.save_for_backward(left, right)
        return _dots(pattern, left, right)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        pattern, (left, right), (gradient,) = context.pattern, context.saved_tensors, gradients
        _, for_left, for_right = context.needs_input_grad
        return (
            None,
            _product(pattern, gradient, right) if for_left else None,
            _transposed_product(pattern, gradient, left) if for_right else None,
        )
