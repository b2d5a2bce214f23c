"""The schema of the study file."""

import pytest

from hazecast.core import config
from hazecast.core.errors import InputError


def test_every_key_has_a_description():
    sections = [
        value
        for value in vars(config).values()
        if isinstance(value, type) and issubclass(value, config.ConfigSection)
    ]
    assert config.Settings in sections
    for section in sections:
        assert all(field.description for field in section.model_fields.values()), section


@pytest.mark.parametrize(
    ("keys", "expected_message"),
    [
        (
            {"region": {"bounds": [39, 116, 41, 117]}},
            r"^region\.bounds: expected \[west, south, east, north\]",
        ),
        ({"monitors": {"timezone": "UTC"}}, "^monitors: 'timezone' is a top-level key"),
        ({"issue_hour": 25}, "^issue_hour: Input should be less than or equal to 24"),
    ],
)
def test_from_keys_names_invalid_key(keys, expected_message):
    with pytest.raises(InputError, match=expected_message):
        config.Settings.from_keys(**keys)
