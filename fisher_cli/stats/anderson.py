"""Anderson acceleration of a fixed-point iteration that converges slowly.

See Walker and Ni (2011), Anderson acceleration for fixed-point iterations.
"""

from collections import deque

import numpy as np

from fisher_cli.stats.arrays import Matrix, Vector

_HISTORY_SIZE = 8


class AndersonAccelerator:
    """An extrapolator that finds the affine combination of recent steps with the least norm."""

    def __init__(self) -> None:
        # The step and the end point of each recent iteration.
        self._history = deque[tuple[Vector, Vector]](maxlen=_HISTORY_SIZE)

    def estimate_displacement(self, start: Matrix, end: Matrix) -> Matrix:
        """Record one iteration, and estimate the displacement from `end` to the fixed point.

        Parameters
        ----------
        start : of the same shape in every call
            The parameters before the iteration.
        end : of the shape of `start`
            The parameters after the iteration.

        Returns
        -------
        displacement : of the shape of `end`
            The estimate, which is zero on the first call.
        """
        step = (end - start).ravel()
        end_point = end.ravel()
        displacement = np.zeros(end.size)
        if self._history:
            steps, end_points = map(np.array, zip(*self._history, strict=True))
            coefficients = np.linalg.lstsq((steps - step).T, -step)[0]
            displacement = coefficients @ (end_points - end_point)
            # A large displacement against `step` leads to an unstable fixed point, such as a
            # saddle point.
            if displacement @ step < 0 and abs(displacement).max() > 10 * abs(step).max():
                self._history.clear()
                displacement = step
        self._history.append((step, end_point))
        return displacement.reshape(end.shape)
