"""Opening the layers of a study."""

import pytest

from hazecast import InputError, Study


def test_land_cover_kind_defaults_to_classes(simulation):
    codes = (simulation.layers["elevation"] > 300) + 1.0
    layers = {"Land cover": codes, "land_use": (codes, "continuous"), "roads": codes}
    kinds = [layer.kind for layer in Study(simulation.readings, layers=layers).layers.values()]
    assert kinds == ["classes", "continuous", "continuous"]


def test_open_layers_raises_when_entry_is_not_an_array(simulation):
    layers = {"population": {"file": simulation.layers["population"]}}
    with pytest.raises(InputError, match=r"expected a DataArray, or a pair .* got dict"):
        _ = Study(simulation.readings, layers=layers).layers
