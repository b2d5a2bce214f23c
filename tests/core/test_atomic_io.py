"""Permissions, symbolic links and staging directories of atomic writes."""

import os
import stat
import subprocess
import sys

import pandas as pd
import pytest

from hazecast import Findings, InputError
from hazecast.core.atomic_io import open_resume_directory, write_atomically
from hazecast.core.output_paths import protect_inputs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX modes and links")
TABLE = pd.DataFrame({"pm25": [1.5]})


def write_text(path, text):
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_write_atomically_preserves_file_mode(tmp_path, mode):
    path = tmp_path / "estimates.csv"
    path.touch()
    path.chmod(mode)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert get_mode(temporary_path.parent) == 0o700
    assert (path.read_text(), get_mode(path)) == ("new", mode)


def test_write_atomically_preserves_owner_and_group(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can change the owner")
    path = tmp_path / "estimates.csv"
    path.touch()
    os.chown(path, 1234, 5678)
    write_text(path, "new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_write_atomically_preserves_modes_of_directory_and_entries(tmp_path):
    directory = tmp_path / "findings"
    Findings({"scores": TABLE}).write(directory)
    directory.chmod(0o700)
    (directory / "scores.csv").chmod(0o600)
    Findings({"scores": TABLE}).write(directory)
    assert (get_mode(directory), get_mode(directory / "scores.csv")) == (0o700, 0o600)


def test_resume_directory_has_mode_700(tmp_path):
    with open_resume_directory(tmp_path / "maps.nc", "fingerprint") as directory:
        assert get_mode(directory.parent) == 0o700


@pytest.mark.parametrize("target_exists", [True, False])
def test_write_atomically_follows_symlinked_output(tmp_path, target_exists):
    file = tmp_path / "archive/table"
    directory = tmp_path / "archive/findings"
    if target_exists:
        directory.mkdir(parents=True)
        file.write_text("old")
    (tmp_path / "latest.csv").symlink_to("archive/table")
    (tmp_path / "latest").symlink_to("archive/findings")
    write_text(tmp_path / "latest.csv", "new")
    Findings({"scores": TABLE}).write(tmp_path / "latest")
    assert (tmp_path / "latest.csv").is_symlink() and (tmp_path / "latest").is_symlink()
    assert (file.read_text(), list_names(directory)) == ("new", ["notes.txt", "scores.csv"])


def test_write_atomically_raises_for_link_cycle_and_named_pipe(tmp_path):
    (tmp_path / "cycle.csv").symlink_to("cycle.csv")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "pipe.csv").symlink_to("pipe")
    for name, message in [("cycle.csv", "cycle of symbolic links"), ("pipe.csv", "not a regular file")]:
        with pytest.raises(InputError, match=message):
            write_text(tmp_path / name, "new")
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("output_name", ["alias.csv", "data", "links", "data-alias"])
def test_protect_inputs_resolves_links(tmp_path, output_name):
    for name in ("data", "links"):
        (tmp_path / name).mkdir()
    (tmp_path / "data/monitors.csv").write_text("input")
    (tmp_path / "links/monitors.csv").symlink_to("../data/monitors.csv")
    (tmp_path / "alias.csv").symlink_to("data/monitors.csv")
    (tmp_path / "data-alias").symlink_to("data")
    with pytest.raises(InputError, match="would replace the input"):
        protect_inputs([tmp_path / "links/monitors.csv"], tmp_path / output_name)


def test_staging_directory_is_removed_only_after_its_process_exits(tmp_path):
    script = (
        "import pathlib, sys; from hazecast.core.atomic_io import write_atomically\n"
        "with write_atomically(pathlib.Path(sys.argv[1])) as temporary_path:\n"
        "    temporary_path.write_text('partial'); print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", script, tmp_path / "report.html"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        write_text(tmp_path / "other.csv", "first")
        assert len(list(tmp_path.glob(".*.partial/draft.html"))) == 1
        process.kill()
    write_text(tmp_path / "other.csv", "second")
    assert list_names(tmp_path) == ["other.csv"]


def test_staging_cleanup_skips_resume_and_foreign_directories(tmp_path):
    paths = [tmp_path / ".pm25.nc.partial/0123", tmp_path / ".thesis.20240101.partial/chapter"]
    for path in paths:
        path.mkdir(parents=True)
    write_text(tmp_path / "table.csv", "new")
    assert all(path.exists() for path in paths)
