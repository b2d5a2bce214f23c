"""Limits on the uncompressed size and the nesting depth of archives."""

import gzip
import io
import struct
import zipfile

import pytest

from hazecast.readers import paths

CSV_BYTES = b"station,date,pm25\nA,2024-01-01,5\n"


def build_zip(suffix, data, member_count=1, declared_size=None):
    """Return an archive of copies of `data`, whose headers give `declared_size` as the uncompressed size."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for index in range(member_count):
            archive.writestr(f"{index}{suffix}", data)
    actual_sizes = struct.pack("<II", len(data), len(data))
    declared_sizes = struct.pack("<II", len(data), declared_size or len(data))
    return buffer.getvalue().replace(actual_sizes, declared_sizes)


@pytest.mark.parametrize("name", ["huge.zip", "huge.xlsx"])
def test_read_rejects_archive_when_declared_size_exceeds_limit(run_cli, tmp_path, name):
    (tmp_path / name).write_bytes(build_zip(".csv", CSV_BYTES, member_count=4, declared_size=4_000_000_000))
    result = run_cli("read", name)
    assert result.code == 2
    assert "uncompressed size of 16.0 GB" in result.err


def test_read_stops_gzip_stream_at_size_limit(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(paths.check_size, "__defaults__", (1000,))
    (tmp_path / "long.csv.gz").write_bytes(gzip.compress(CSV_BYTES + b"A,2024-01-02,6\n" * 500))
    assert "over the limit" in run_cli("read", "long.csv.gz").err


@pytest.mark.parametrize(("depth", "exit_code"), [(3, 0), (4, 2)])
def test_read_opens_nested_archives_up_to_max_depth(run_cli, tmp_path, depth, exit_code):
    data = build_zip(".csv", CSV_BYTES)
    for _ in range(depth - 1):
        data = build_zip(".zip", data)
    (tmp_path / "nested.zip").write_bytes(data)
    assert run_cli("read", "nested.zip").code == exit_code


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.gz.gz", "a.parquet.gz", "a.json.gz", "a.zip"])
def test_read_rejects_oversized_gzip_before_parsing(run_cli, tmp_path, monkeypatch, name):
    monkeypatch.setattr(paths, "MAX_BYTES", 100_000)
    # Each member is under the limit, and none is a table.
    data = gzip.compress(bytes(30_000)) * 4
    containers = {"a.csv.gz.gz": gzip.compress(data), "a.zip": build_zip(".csv.gz", data)}
    (tmp_path / name).write_bytes(containers.get(name, data))
    result = run_cli("read", name)
    assert result.code == 2
    assert "over the limit" in result.err
