"""Tables in workbooks, Parquet files and archives."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlwt

from hazecast import InputError

from support.tables import SAMPLE_CSV, SAMPLE_TABLE, assert_equals_sample_table, read_rows

DATETIME_TABLE = SAMPLE_TABLE.assign(date=pd.to_datetime(SAMPLE_TABLE["date"]))


def write_xlsx(path):
    with pd.ExcelWriter(path) as workbook:
        pd.DataFrame({"Notes": ["Provisional"]}).to_excel(workbook, sheet_name="About")
        DATETIME_TABLE.to_excel(workbook, index=False, startrow=3, startcol=1)


def write_xls(path):
    workbook = xlwt.Workbook()
    worksheet = workbook.add_sheet("days")
    date_style = xlwt.easyxf(num_format_str="DD/MM/YYYY")
    cells = np.vstack([DATETIME_TABLE.columns, DATETIME_TABLE.astype(object)])
    for (row, column), cell in np.ndenumerate(cells):
        if isinstance(cell, pd.Timestamp):
            worksheet.write(row, column, cell, date_style)
        elif pd.notna(cell):
            worksheet.write(row, column, cell)
    workbook.save(path)


def write_parquet(path):
    DATETIME_TABLE.set_index("station").to_parquet(path)


def write_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", SAMPLE_TABLE[:2].to_csv(index=False))
        archive.writestr("b.csv", SAMPLE_TABLE[2:].to_csv(index=False))
        archive.writestr("__MACOSX/._a.csv", b"\0\5")


def write_gzip(path):
    path.write_bytes(gzip.compress(SAMPLE_CSV.encode()))


WRITERS = {
    "xlsx": write_xlsx,
    "xls": write_xls,
    "parquet": write_parquet,
    "zip": write_zip,
    "csv.gz": write_gzip,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_reader_parses_container_and_raises_when_truncated(tmp_path, suffix):
    path = tmp_path / f"site.{suffix}"
    WRITERS[suffix](path)
    assert_equals_sample_table(read_rows(path))
    removed_byte_count = 3000 if suffix == "xls" else 30
    path.write_bytes(path.read_bytes()[:-removed_byte_count])
    with pytest.raises(InputError, match="corrupt or truncated"):
        read_rows(path)


def test_reader_names_stations_after_worksheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as workbook:
        for station, rows in SAMPLE_TABLE.groupby("station"):
            rows.drop(columns="station").to_excel(workbook, sheet_name=station, index=False)
    assert_equals_sample_table(read_rows(tmp_path / "book.xlsx"))
