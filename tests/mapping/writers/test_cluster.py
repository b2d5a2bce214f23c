"""Writing maps on a local Dask cluster."""

import os
import socket
import subprocess
import sys
import time
from contextlib import nullcontext

import pytest
import xarray as xr


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler on the loopback interface, and its two worker processes."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    address = f"tcp://127.0.0.1:{port}"
    dask = [sys.executable, "-m", "dask"]
    host_options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, "--nthreads", "1", "--no-nanny", *host_options]
    commands = [[*dask, "scheduler", "--port", port, *host_options], worker, worker]
    options = {"cwd": tmp_path, "stderr": subprocess.DEVNULL, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    processes = [subprocess.Popen(command, **options) for command in commands]
    from distributed import Client

    try:
        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_cluster_output_equals_local_output_when_a_worker_is_killed(
    run_cli, study_file, cluster, tmp_path, monkeypatch
):
    address, workers = cluster
    monkeypatch.setattr("hazecast.mapping.chunks.DAY_CHUNK_SIZE", 2)
    assert run_cli("map", "-s", study_file, "-o", "local.zarr").code == 0

    def kill_first_worker(completed_count, total_count):
        if completed_count > total_count / 4 and workers[0].poll() is None:
            workers[0].kill()
            time.sleep(0.1)

    monkeypatch.setattr("hazecast.cli.maps.show_progress", lambda task: nullcontext(kill_first_worker))
    assert run_cli("map", "-s", study_file, "--scheduler", address).code == 0
    assert workers[0].poll() is not None
    options = {"engine": "zarr", "consolidated": False, "decode_coords": "all"}
    expected = xr.load_dataset(tmp_path / "local.zarr", **options)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "output/pm25.zarr", **options), expected)
