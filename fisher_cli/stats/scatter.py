"""A scatter matrix that is stored as rows until a square matrix needs less memory."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np

from fisher_cli import limits
from fisher_cli.records import Record
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector, sum_columns

# A difference below this proportion of the original sum of squares is cancellation error.
_CANCELLATION_TOLERANCE = 1e-13
# Once there is a square matrix, rows are added to it this many at a time.
_MAX_PENDING_ROWS = 1_000


class Scatter(Record):
    """A sum of outer products: `square` plus `block.T @ block` for each block of `rows`.

    Attributes
    ----------
    n_features : the size of the matrix.
    square : of shape (n_features, n_features), the products summed so far. None means 0.
    rows : blocks of shape (n_rows, n_features), which are not yet added to `square`.
    """

    n_features: int
    square: Matrix | None = None
    rows: tuple[Matrix, ...] = ()

    @classmethod
    def from_rows(cls, rows: Matrix) -> Self:
        """Create the scatter `rows.T @ rows`.

        Parameters
        ----------
        rows : of shape (n_rows, n_features)
            The rows, already centered. They may be stored without a copy.
        """
        return cls.sum([cls(rows.shape[1], rows=(rows,))])

    @classmethod
    def sum(cls, scatters: Iterable[Scatter]) -> Self:
        """Add `scatters`, and convert their rows to a square matrix if there are enough.

        Parameters
        ----------
        scatters : Iterable[Scatter]
            The terms, which all have the same `n_features`.
        """
        n_features = 0
        square = None
        blocks: list[Matrix] = []
        for scatter in scatters:
            n_features = scatter.n_features
            blocks += filter(len, scatter.rows)
            if scatter.square is not None:
                square = scatter.square if square is None else square + scatter.square
        total = cls(n_features, square, tuple(blocks))
        pending_count = sum(map(len, blocks))
        is_buffer_full = square is not None and pending_count >= _MAX_PENDING_ROWS
        if is_buffer_full or n_features <= min(pending_count, limits.MAX_SQUARE_SCATTER_FEATURES):
            return cls(n_features, total.to_matrix())
        return total

    def scale_by(self, factor: float) -> Scatter:
        """Return the product of this scatter and a scalar.

        Parameters
        ----------
        factor : float
            A non-negative number.
        """
        square = None if self.square is None else self.square * factor
        blocks = tuple(block * np.sqrt(factor) for block in self.rows)
        return Scatter(self.n_features, square, blocks)

    def with_features_summed(self, targets: Indices) -> Scatter:
        """Return the scatter of sums of features.

        Parameters
        ----------
        targets : of shape (n_features,)
            The index of the new feature that each is added to.
        """
        if self.square is None:
            return Scatter.from_rows(sum_columns(self.stack_rows(), targets))
        square = sum_columns(sum_columns(self.to_matrix(), targets).T, targets)
        return Scatter(len(square), square)

    def stack_rows(self) -> Matrix:
        """Return `rows` as one array of shape (n_rows, n_features), possibly without a copy."""
        if len(self.rows) == 1:
            return self.rows[0]
        return np.concatenate([np.empty((0, self.n_features)), *self.rows])

    def to_matrix(self) -> Matrix:
        """Return the matrix, of shape (n_features, n_features), possibly without a copy."""
        if self.square is not None and not self.rows:
            return self.square
        rows = self.stack_rows()
        matrix: Matrix = rows.T @ rows
        if self.square is not None:
            matrix += self.square
        return matrix

    def get_diagonal(self) -> Vector:
        """Return a copy of each feature's sum of squares, of shape (n_features,)."""
        return self._diagonal.copy()

    @cached_property
    def _diagonal(self) -> Vector:
        square = self.square
        diagonal = np.zeros(self.n_features) if square is None else square.diagonal().copy()
        for block in self.rows:
            diagonal += np.einsum("ij,ij->j", block, block)
        return diagonal

    def multiply_vectors(self, vectors: Matrix) -> Matrix:
        """Return `vectors @ self.to_matrix()`, without computing the matrix.

        Parameters
        ----------
        vectors : of shape (n_vectors, n_features)
            The row vectors to multiply. The result has the same shape.
        """
        product = np.zeros_like(vectors) if self.square is None else vectors @ self.square
        for block in self.rows:
            product += vectors @ block.T @ block
        return product

    def with_features(self, sources: Indices) -> Scatter:
        """Return the scatter with features reordered, removed or added.

        Parameters
        ----------
        sources : of shape (n_new_features,)
            Each new feature's old index, or -1 for all zeros.
        """
        has_source = sources >= 0
        blocks = tuple(block[:, sources] for block in self.rows)
        rows = Scatter(len(sources), rows=blocks).stack_rows() * has_source
        if self.square is None:
            return Scatter.from_rows(rows)
        square = self.square[np.ix_(sources, sources)]
        return Scatter(len(sources), square, (rows,))._clear_features(~has_source)

    def project_onto(self, basis: Matrix) -> Scatter:
        """Return the scatter of `x @ basis.T`.

        Parameters
        ----------
        basis : of shape (n_axes, n_features)
            The weights of each new coordinate.
        """
        square = self.multiply_vectors(basis) @ basis.T
        upper_bounds = (np.abs(basis) @ np.sqrt(self.get_diagonal())) ** 2
        is_cancelled = square.diagonal() <= _CANCELLATION_TOLERANCE * upper_bounds
        return Scatter(len(basis), square)._clear_features(is_cancelled)

    def without_row(self, row: Vector) -> Scatter:
        """Return this scatter minus the outer product of `row`.

        Parameters
        ----------
        row : of shape (n_features,)
            The row to remove. Its outer product must be a term of this scatter.
        """
        diagonal = self.get_diagonal()
        if self.square is not None:
            remainder = Scatter(self.n_features, self.to_matrix() - np.outer(row, row))
        else:
            # With the rows F and row = tᵀF, the difference is Fᵀ(I − ttᵀ)F. Its factor is
            # (I − s·ttᵀ)F, for the s that solves (I − s·ttᵀ)² = I − ttᵀ.
            rows = self.stack_rows()
            scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
            scaled = rows / scale
            t = np.linalg.lstsq(scaled @ scaled.T, scaled @ (row / scale), rcond=1e-12)[0]
            s = 1 / (1 + np.sqrt(max(1 - float(t @ t), 0)))
            remainder = Scatter(self.n_features, rows=(rows - s * np.outer(t, row),))
        return remainder._clear_features(diagonal - row**2 <= _CANCELLATION_TOLERANCE * diagonal)

    def subtract(self, other: Scatter) -> Scatter:
        """Return this scatter minus `other`, as a square matrix.

        Parameters
        ----------
        other : Scatter
            A sum of some of the terms of this scatter.
        """
        remainder = Scatter(self.n_features, self.to_matrix() - other.to_matrix())
        diagonal = self.get_diagonal()
        is_cancelled = diagonal - other.get_diagonal() <= _CANCELLATION_TOLERANCE * diagonal
        return remainder._clear_features(is_cancelled)

    def _clear_features(self, is_cleared: Mask) -> Scatter:
        """Set features to exactly zero, in place. Use it only on newly allocated arrays."""
        if self.square is not None:
            self.square[is_cleared] = 0
            self.square[:, is_cleared] = 0
        for block in self.rows:
            block[:, is_cleared] = 0
        return self
