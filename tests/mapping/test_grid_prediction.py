import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import numpy as np

from hazecast.mapping.spatial_model import SpatialModel

TIMEOUT_SECONDS = 30


def compute_values(maps):
    return maps["pm25"].compute(scheduler="synchronous")


def test_dataset_is_computed_while_another_is_preparing_a_strip(mapper, monkeypatch):
    first_is_preparing = Event()
    second_is_computed = Event()
    call_indices = count()
    restrict_rows = SpatialModel.restrict_rows

    def block_first_call(spatial_model, rows):
        if next(call_indices) == 0:
            first_is_preparing.set()
            assert second_is_computed.wait(TIMEOUT_SECONDS), "the second dataset waited for the first"
        return restrict_rows(spatial_model, rows)

    monkeypatch.setattr(SpatialModel, "restrict_rows", block_first_call)
    with ThreadPoolExecutor(1) as executor:
        first = executor.submit(compute_values, mapper.map("2024-01-03"))
        assert first_is_preparing.wait(TIMEOUT_SECONDS)
        second = compute_values(mapper.map("2024-01-03"))
        second_is_computed.set()
        np.testing.assert_array_equal(first.result(), second)


def test_lazy_dataset_computes_equal_values_after_pickling(mapper):
    maps = mapper.map("2024-01-03")
    restored = pickle.loads(pickle.dumps(maps))
    np.testing.assert_allclose(compute_values(restored), compute_values(maps), rtol=1e-5)
