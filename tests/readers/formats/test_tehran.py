"""The web table of the Tehran Air Quality Control Company."""

import numpy as np

from support.tables import approximate_values, get_values_at, read_rows, write_file


def test_tehran_parses_slash_as_decimal_mark(tmp_path):
    text = "ایستگاه,تاریخ,ساعت,PM2.5\nاقدسیه,۱۴۰۰/۰۱/۰۱,1,۲۳/۵\nاقدسیه,۱۴۰۰/۰۱/۰۱,2,\u00a0\n"
    rows = read_rows(write_file(tmp_path, text), "Asia/Tehran")
    assert get_values_at(rows, "2021-03-21 01:00") == approximate_values(23.5)
    assert get_values_at(rows, "2021-03-21 02:00") == approximate_values(np.nan)
