"""After every step of a random history, the star is what the reference model says, and verifies."""

import pytest

from tests.model.run import STEPS, result_of
from tests.model.seeds import HISTORIES


@pytest.mark.parametrize("seed", HISTORIES)
def test_the_star_follows_the_rule(seed):
    result = result_of(seed, STEPS)
    assert not result["failure"], "\n".join([*result["story"], result["failure"]])
