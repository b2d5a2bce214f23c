import pytest

from hazecast.fetch.client import ServiceClient, ServiceError


@pytest.fixture
def server(start_server):
    return start_server(lambda request: (200, {}, {}))


@pytest.mark.parametrize(("cost", "request_count"), [(4, 3), (2.5, 5), (11, 2)])
def test_get_json_waits_when_cost_exceeds_rate_limit(server, sleep_durations, cost, request_count):
    with ServiceClient("the service", {60: 10}) as client:
        for _ in range(request_count):
            client.get_json(server.url, {}, dict, cost=cost)
    assert sleep_durations == [pytest.approx(60, abs=5)]


def test_get_json_applies_every_rate_limit(server, sleep_durations):
    with ServiceClient("the service", {60: 2, 3600: 3}) as client:
        for _ in range(4):
            client.get_json(server.url, {}, dict)
    assert sleep_durations == pytest.approx([60, 3600], abs=5)


def test_get_json_raises_when_daily_quota_is_exhausted(server, sleep_durations):
    with ServiceClient("the service", {86_400: 1}) as client:
        client.get_json(server.url, {}, dict)
        with pytest.raises(ServiceError, match="no request for 24 hours"):
            client.get_json(server.url, {}, dict)
    assert len(server.requests) == 1
    assert sleep_durations == []
