"""Files of US embassies and consulates."""

from support.tables import get_values_at, read_rows, write_file


def test_embassy_reads_raw_concentration_and_marks_invalid_rows(tmp_path):
    header = "Site,Parameter,Date (LT),Year,Month,Day,Hour,NowCast Conc.,AQI,Raw Conc.,Conc. Unit,QC Name\n"
    line = "Lima,PM2.5 - Principal,2024-01-02 0{0}:00 AM,2024,01,02,0{0},20,69,15,UG/M3,{1}\n"
    rows = read_rows(write_file(tmp_path, header + line.format(1, "Valid") + line.format(2, "Invalid")))
    assert get_values_at(rows, "2024-01-02 01:00") == [15]
    assert get_values_at(rows, "2024-01-02 02:00") == [-9999]
