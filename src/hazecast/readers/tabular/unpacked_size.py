"""Enforce the size limit on compressed files before any table is parsed."""

import zipfile
from collections.abc import Iterator
from pathlib import PurePath
from typing import IO

from isal import igzip

from hazecast.core.errors import InputError
from hazecast.readers import paths

MAX_ARCHIVE_DEPTH = 3
_MAX_DEFLATE_RATIO = 1032
_CHUNK_SIZE_BYTES = 1 << 20
_ARCHIVE_SUFFIXES = (".gz", ".zip")


def check_unpacked_size(name: PurePath, stream: IO[bytes], stored_bytes: int) -> None:
    """Raise `InputError` if a file decompresses to more than `paths.MAX_BYTES`.

    A gzip trailer gives only the last member's size modulo 4 GiB, so gzip data is decompressed and counted.

    Parameters
    ----------
    name : PurePath
        The file name, whose suffixes identify the compression.
    stream : binary file
        The file at offset 0, where it is also left.
    stored_bytes : int
        The size on disk in bytes.
    """
    is_nested = name.suffix.lower() == ".zip" or name.stem.lower().endswith(_ARCHIVE_SUFFIXES)
    if not is_nested and stored_bytes * _MAX_DEFLATE_RATIO <= paths.MAX_BYTES:
        return
    total_bytes = 0
    for byte_count in _iterate_sizes(name, stream, depth=0):
        total_bytes += byte_count
        if total_bytes > paths.MAX_BYTES:
            raise InputError(
                f"uncompressed size is over the limit of {paths.MAX_BYTES / 1e9:g} GB; split the file"
            )
    stream.seek(0)


def _iterate_sizes(name: PurePath, stream: IO[bytes], depth: int) -> Iterator[int]:
    """Yield byte counts that sum to the uncompressed size of an archive, including nested archives."""
    if depth >= MAX_ARCHIVE_DEPTH:
        return
    if name.suffix.lower() == ".gz":
        decompressed = igzip.open(stream)
        if name.stem.lower().endswith(_ARCHIVE_SUFFIXES):
            yield from _iterate_sizes(PurePath(name.stem), decompressed, depth + 1)
        else:
            while chunk := decompressed.read(_CHUNK_SIZE_BYTES):
                yield len(chunk)
    elif name.suffix.lower() == ".zip":
        with zipfile.ZipFile(stream) as archive:
            for member in paths.list_data_members(archive):
                if member.lower().endswith(_ARCHIVE_SUFFIXES):
                    with archive.open(member) as member_stream:
                        yield from _iterate_sizes(PurePath(member), member_stream, depth + 1)
                else:
                    yield archive.getinfo(member).file_size
