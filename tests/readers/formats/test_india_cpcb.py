"""Reports of the Central Pollution Control Board."""

import pandas as pd

from hazecast.study.reading import read_files


def build_station_rows(name, pm25):
    return [
        [None, None, f"{name}  Delhi - DPCC"],
        ["From Date", "To Date", "PM2.5", "AT"],
        ["01-02-2024 00:00", "02-02-2024 00:00", pm25, "None"],
    ]


def test_cpcb_names_stacked_stations_from_captions(tmp_path):
    rows = [
        ["CENTRAL POLLUTION CONTROL BOARD"],
        ["Station", "Pusa, Bawana"],
        *build_station_rows("Pusa", 5),
        *build_station_rows("Bawana", 7),
    ]
    pd.DataFrame(map(pd.Series, rows)).to_excel(tmp_path / "cpcb.xlsx", header=False, index=False)
    assert read_files([tmp_path / "cpcb.xlsx"]).iloc[:, :3].astype("str").to_numpy().tolist() == [
        ["Bawana Delhi - DPCC", "2024-02-01", "7.0"],
        ["Pusa Delhi - DPCC", "2024-02-01", "5.0"],
    ]
