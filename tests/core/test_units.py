"""Unit conversions, checked against pint."""

import numpy as np
import pint
import pytest

from hazecast.core.errors import InputError
from hazecast.core.variables import get_conversion, is_unit

# For each variable: its canonical unit in pint's syntax, and pint's name for each unit that a file can state.
PINT_UNITS = {
    "pm25": ("ug/m^3", {"µg/m³": "ug/m^3", "mg/m3": "mg/m^3", "kg m-3": "kg/m^3"}),
    "temperature": ("degC", {"C": "degC", "K": "kelvin", "°F": "degF"}),
    "humidity": ("percent", {"%": "percent", "fraction": "dimensionless"}),
    "pressure": ("hPa", {"mb": "mbar", "Pa": "Pa", "kPa": "kPa", "mmHg": "mmHg", "inHg": "inHg"}),
    "precipitation": ("mm", {"cm": "cm", "m": "m", "in": "inch"}),
    "wind_speed": ("m/s", {"m s**-1": "m/s", "km/h": "km/hour", "kt": "knot", "mph": "mph"}),
    "visibility": ("km", {"m": "m", "miles": "mile"}),
    "sunshine": ("hour", {"min": "minute", "s": "second"}),
    "solar_radiation": ("W/m^2", {"J/m2/h": "J/m^2/hour"}),
    "elevation": ("m", {"km": "km", "ft": "foot"}),
}


@pytest.mark.parametrize("name", PINT_UNITS)
def test_conversion_matches_pint(name):
    canonical_unit, pint_names = PINT_UNITS[name]
    values = np.array([0.0, 100.0])
    for unit, pint_name in pint_names.items():
        conversion = get_conversion(name, unit)
        expected = pint.Quantity(values, pint_name).m_as(canonical_unit)
        assert values * conversion.scale + conversion.offset == pytest.approx(expected, rel=1e-6), unit


def test_get_conversion_raises_when_dimension_differs():
    assert not is_unit("pressure", "km/h")
    with pytest.raises(InputError, match="cannot convert pressure from 'km/h' to hPa"):
        get_conversion("pressure", "km/h")
