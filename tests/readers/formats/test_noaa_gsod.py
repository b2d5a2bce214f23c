"""NOAA Global Surface Summary of the Day."""

import numpy as np

from hazecast.study.reading import read_files

from support.tables import approximate_values, write_file


def test_gsod_converts_units_and_missing_value_codes(tmp_path):
    text = (
        "STATION,DATE,TEMP,TEMP_ATTRIBUTES,STP,STP_ATTRIBUTES,WDSP,PRCP,PRCP_ATTRIBUTES\n"
        "01001099999,2024-01-01,50,24,004.2,24,10,1.00,G\n"
        "01001099999,2024-01-02,9999.9,0,999.9,0,999.9,99.99, \n"
        "01001099999,2024-01-03,32,24,999.9,24,0,0.00,I\n"
    )
    table = read_files([write_file(tmp_path, text)]).set_index("station").loc["01001099999"]
    values = table[["temperature", "pressure", "wind_speed", "precipitation"]].to_numpy().ravel()
    assert values.tolist() == approximate_values(10, 1004.2, 5.144, 25.4, 0, 999.9, 0, np.nan)
