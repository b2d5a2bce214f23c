"""Sidecar PNG files, whose path is derived from that of a map file or a forecast table."""

from itertools import chain, count
from logging import getLogger
from pathlib import Path

from matplotlib.figure import Figure

from hazecast.core.atomic_io import write_atomically
from hazecast.core.output_paths import has_content

log = getLogger(__name__)
_HEADER_BYTE_COUNT = 1024


def write_sidecar_png(figure: Figure, path: Path, kind: str, dpi: int) -> Path:
    """Write `figure` to `path`, or to NAME.hazecast.png if another file has that name.

    Parameters
    ----------
    figure : Figure
    path : Path
        The preferred path.
    kind : str
        Stored in the PNG's Software field. Only a PNG of the same kind is replaced.
    dpi : int

    Returns
    -------
    Path
        The path that was written.
    """
    software = f"hazecast ({kind})"
    suffixes = chain([".hazecast.png"], (f".hazecast-{number}.png" for number in count(2)))
    candidates = chain([path], map(path.with_suffix, suffixes))
    output_path = next(candidate for candidate in candidates if _is_replaceable(candidate, software))
    with write_atomically(output_path) as temporary_path:
        figure.savefig(temporary_path, format="png", dpi=dpi, metadata={"Software": software})
    if output_path != path:
        log.warning(
            f"{path} is not marked as a hazecast {kind}, so it was not overwritten; wrote "
            f"{output_path.name}. Delete {path.name} to reuse that file name."
        )
    return output_path


def _is_replaceable(path: Path, software: str) -> bool:
    """Return whether `path` is absent, an empty file, or a PNG whose Software field is `software`."""
    if not has_content(path):
        return path.is_file() or not path.exists()
    try:
        with path.open("rb") as file:
            return f"tEXtSoftware\0{software}".encode() in file.read(_HEADER_BYTE_COUNT)
    except PermissionError:
        return False
