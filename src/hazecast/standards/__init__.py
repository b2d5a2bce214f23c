"""The registry of air-quality standards.

To add a country or authority, write a module in this package with a list named `STANDARDS`, and add the
module's name to `_AUTHORITY_MODULES`.
"""

from importlib import import_module

from hazecast.core.errors import build_unknown_name_error
from hazecast.standards.base import Standard

_AUTHORITY_MODULES = (
    "who",
    "united_states",
    "china",
    "india",
    "european_union",
    "iran",
)

DEFAULT_STANDARD_NAME = "who-2021"

STANDARDS: dict[str, Standard] = {
    standard.name: standard
    for module_name in _AUTHORITY_MODULES
    for standard in import_module(f"{__name__}.{module_name}").STANDARDS
}
"""Every standard, by the value of the study file's `standard` key."""


def get_standard(name: str) -> Standard:
    """Look up a standard by name.

    Parameters
    ----------
    name : str
        A key of `STANDARDS`, in any case.

    Returns
    -------
    Standard

    Raises
    ------
    InputError
        If no standard has that name.
    """
    if name.lower() not in STANDARDS:
        raise build_unknown_name_error("standard", name, STANDARDS)
    return STANDARDS[name.lower()]


def find_country_standard(country: str | None, year: int) -> Standard:
    """Find the standard that is in force in a country.

    Parameters
    ----------
    country : str or None
        An ISO 3166 two-letter code.
    year : int

    Returns
    -------
    Standard
        The country's latest standard as of `year`, or the WHO guidelines if it has none.

    Examples
    --------
    >>> [find_country_standard("CN", year).name for year in (2020, 2027)]
    ['china-2012', 'china-2026']
    >>> find_country_standard("BR", 2020).name
    'who-2021'
    """
    candidates = [
        standard
        for standard in STANDARDS.values()
        if standard.country == country and standard.first_year <= year
    ]
    return max(candidates, key=lambda standard: standard.first_year, default=STANDARDS[DEFAULT_STANDARD_NAME])
