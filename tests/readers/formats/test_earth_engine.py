"""Earth Engine exports of aerosol optical depth."""

import pytest

from hazecast import InputError
from hazecast.study.reading import read_files

from support.tables import approximate_values, write_file

THOUSANDTHS = {"aod": "0.001"}


def test_point_export_applies_quality_flags_and_requires_scale_factor(tmp_path):
    point = '"{""type"":""Point"",""coordinates"":[51.4,35.7]}"'
    lines = [
        f"MCD19A2_A2024032_h22v05_061_0{index},{qa_flags},{aod},{point}\n"
        for index, (qa_flags, aod) in enumerate([(1, 200), (8193, 400), (865, 900), ("", "")])
    ]
    path = write_file(tmp_path, "system:index,AOD_QA,Optical_Depth_055,.geo\n" + "".join(lines))
    with pytest.raises(InputError, match="has not been scaled"):
        read_files([path])
    [row] = read_files([path], units=THOUSANDTHS).itertuples()
    assert (str(row.date.date()), round(row.aod, 3), row.latitude) == ("2024-02-01", 0.3, 35.7)


def test_chart_export_parses_comma_as_thousands_separator(tmp_path):
    text = 'system:time_start,Optical_Depth_055\n"Jan 1, 2024","1,250"\n"Jan 2, 2024",300\n'
    table = read_files([write_file(tmp_path, text)], units=THOUSANDTHS)
    assert table["aod"].tolist() == approximate_values(1.25, 0.3)


def test_reader_raises_when_aod_is_scaled_twice(tmp_path):
    with pytest.raises(InputError, match="scaled twice"):
        read_files([write_file(tmp_path, "date,aod\n2024-01-01,0.25\n")], units=THOUSANDTHS)
