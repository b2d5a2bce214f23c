"""Running a function over map chunks on a Dask cluster that shares the local file system."""

from collections.abc import Callable, Generator, Iterable
from pathlib import Path

from hazecast.core.errors import InputError
from hazecast.core.parallel import limit_native_threads
from hazecast.mapping.chunks import MapChunk

type ChunkFunction = Callable[[MapChunk], MapChunk]


def iterate_on_cluster(
    function: ChunkFunction, chunks: Iterable[MapChunk], scheduler: str, shared_directory: Path
) -> Generator[MapChunk]:
    """Apply `function` to each of `chunks` on the cluster's workers.

    Parameters
    ----------
    function : callable
        Processes a chunk and returns it.
    chunks : iterable of MapChunk
    scheduler : str
        The address of the Dask scheduler.
    shared_directory : pathlib.Path
        A private directory that the workers can read.

    Yields
    ------
    MapChunk
        In order of completion.
    """
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError(
            "a scheduler requires the `distributed` package; install hazecast's `cluster` extra"
        ) from None
    import cloudpickle

    # Unlike scattered data, a file on the shared disk can be loaded again after a worker fails.
    pickle_path = shared_directory / "job.pickle"
    pickle_path.touch(0o600)
    pickle_path.write_bytes(cloudpickle.dumps(function))
    with Client(scheduler, set_as_default=False) as client:
        remote_function = client.submit(_load_function, pickle_path, pure=False)
        futures = [client.submit(_run_on_worker, remote_function, chunk, pure=False) for chunk in chunks]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()


def _load_function(pickle_path: Path) -> ChunkFunction:
    import cloudpickle

    return cloudpickle.loads(pickle_path.read_bytes())


def _run_on_worker(function: ChunkFunction, chunk: MapChunk) -> MapChunk:
    with limit_native_threads():
        return function(chunk)
