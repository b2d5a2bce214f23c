import pytest

from hazecast import Mapper

from support.small_study import write_small_study


@pytest.fixture(scope="session")
def small_maps(tmp_path_factory):
    """Twelve computed days: six in January and six in February."""
    return Mapper("idw").fit(write_small_study(tmp_path_factory.mktemp("study"))).map(None, None).compute()


@pytest.fixture
def january(small_maps):
    return small_maps.sel(time="2024-01")


@pytest.fixture
def february(small_maps):
    return small_maps.sel(time="2024-02")
