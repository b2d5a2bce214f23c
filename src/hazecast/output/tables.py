"""Writers for tables in CSV and Parquet."""

from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hazecast.core.atomic_io import write_atomically
from hazecast.core.errors import InputError
from hazecast.core.output_paths import check_writable

TABLE_SUFFIXES = (".csv", ".parquet")
_FORMULA_PATTERN = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER_PATTERN = r"^\s*[+-]?[\d.,]*([eE][+-]?\d+)?\s*$"
_QUOTED_CHARACTER_PATTERN = '[",\r\n]'


def check_table_path(path: Path) -> None:
    """Check that `write_table` can write a path, before the table is computed.

    Parameters
    ----------
    path : Path

    Raises
    ------
    InputError
        If it is a directory, or its suffix is not in `TABLE_SUFFIXES`.
    """
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"{path}: expected the suffix {' or '.join(TABLE_SUFFIXES)}, got {path.suffix!r}")
    if path.is_dir():
        raise InputError(f"{path}: is a directory; choose another output path")
    check_writable(path)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a table atomically, without its index.

    Parameters
    ----------
    table : pandas.DataFrame
    path : Path
        Its suffix, `.csv` or `.parquet`, selects the format.
    """
    check_table_path(path)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(file, index=False)
        else:
            write_csv(table, file)


def write_csv(table: pd.DataFrame, file: BinaryIO) -> None:
    """Write a table as UTF-8 CSV, with ISO 8601 dates and the booleans `true` and `false`.

    Parameters
    ----------
    table : pandas.DataFrame
        Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe.
    file : binary file object
    """
    columns = [_convert_column(column) for _, column in table.items()]
    header = _escape_formulas(pa.array(map(str, table.columns), pa.string())).to_pylist()
    # pandas writes the header, because Arrow would quote every column name.
    file.write(pd.DataFrame(columns=header).to_csv(index=False, lineterminator="\n").encode())
    is_quoting_needed = any(
        pc.any(pc.match_substring_regex(column, _QUOTED_CHARACTER_PATTERN)).as_py()
        for column in columns
        if pa.types.is_string(column.type)
    )
    options = pyarrow.csv.WriteOptions(
        include_header=False, quoting_style="needed" if is_quoting_needed else "none"
    )
    pyarrow.csv.write_csv(pa.table(columns, names=header), file, options)


def _convert_column(column: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column)
    return _escape_formulas(pa.array(column.astype("str")).cast(pa.string()))


def _escape_formulas(strings: pa.Array) -> pa.Array:
    formula_mask = pc.and_not(
        pc.match_substring_regex(strings, _FORMULA_PATTERN),
        pc.match_substring_regex(strings, _NUMBER_PATTERN),
    )
    return pc.if_else(formula_mask, pc.binary_join_element_wise("'", strings, ""), strings)
