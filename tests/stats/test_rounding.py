"""Bit rounding, checked against numcodecs."""

import numpy as np
import pytest
from numcodecs import BitRound

from hazecast.stats.rounding import round_mantissa


@pytest.mark.parametrize("dropped_bit_count", [1, 8, 13])
def test_round_mantissa_matches_numcodecs_except_at_ties(dropped_bit_count):
    values = np.random.default_rng(0).normal(0, 100, 100_000).astype("f4")
    actual = round_mantissa(values, dropped_bit_count)
    expected = BitRound(keepbits=23 - dropped_bit_count).encode(values).view("f4")
    tie_mask = values.view("u4") % (1 << dropped_bit_count) == 1 << (dropped_bit_count - 1)
    np.testing.assert_array_equal(actual[~tie_mask], expected[~tie_mask])
    assert tie_mask.any() and (np.abs(actual) > np.abs(values))[tie_mask].all()
