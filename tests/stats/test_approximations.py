"""The closed-form approximations of distribution functions, against SciPy."""

import numpy as np
import pytest
from scipy import stats

from fisher_cli.stats import approximations


@pytest.mark.parametrize("dof", [5, 30, 1_000])
def test_approximations_match_scipy(dof):
    z = approximations.approximate_normal_quantile(0.001)
    assert z == pytest.approx(stats.norm.isf(0.001), abs=0.003)
    t = approximations.approximate_t_quantile(z, dof)
    assert t == pytest.approx(stats.t.isf(0.001, dof), rel=0.02)
    chi_square = approximations.approximate_chi_square_quantile(z, dof)
    assert chi_square == pytest.approx(stats.chi2.isf(0.001, dof), rel=0.02)
    f = np.array([stats.f.isf(0.01, 6, 5 * dof)])
    assert approximations.approximate_f_tail(6, 5 * dof, f) == pytest.approx(0.01, rel=0.03)
