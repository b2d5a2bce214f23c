from datetime import date

import pytest

from hazecast import InputError
from hazecast.fetch.request import Request


def test_request_raises_when_first_day_is_after_last():
    with pytest.raises(InputError, match="is after the last"):
        Request((116, 39, 117, 40), date(2024, 2, 1), date(2024, 1, 1))
