import pandas as pd

from hazecast import Study
from hazecast.study.extent import request_for


def test_request_has_two_boxes_when_region_crosses_antimeridian():
    readings = pd.DataFrame(
        {"station": ["A", "B"], "date": "2024-01-01", "pm25": 5, "lat": -17, "lon": [179.5, -179.5]}
    )
    boxes = request_for(Study(readings)).boxes
    assert [(round(west), round(east)) for west, _, east, _ in boxes] == [(179, 180), (-180, -179)]
