"""The limits on the size of moments."""

import pytest

from fisher_cli.messages.errors import LimitError
from fisher_cli.model.labelled_moments import check_moments_size


@pytest.mark.parametrize(
    ("at_limit", "over_limit"),
    [
        ((14_000, 2, 6_000, False), (14_000, 2, 6_001, False)),
        ((300, 2, 200_000, False), (301, 2, 200_000, False)),
        ((5_000, 59, 1_002, True), (5_000, 60, 1_002, True)),
    ],
)
def test_moments_at_the_size_limit_pass_and_larger_ones_raise(at_limit, over_limit):
    check_moments_size(*at_limit)
    with pytest.raises(LimitError):
        check_moments_size(*over_limit)
