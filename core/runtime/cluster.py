"""An executor on a Dask cluster. The scheduler and its workers receive the data."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib import import_module

from ... import __version__
from .errors import MoveHabError

_PATIENCE = 5  # seconds


@contextmanager
def connect(address: str) -> Iterator[Executor | None]:
    """None for an empty address, which means threads on this computer."""
    if not address.strip():
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise MoveHabError(
            "SCHEDULER needs Dask, which is not installed. Install it with 'conda install -c "
            "conda-forge distributed' or 'pip install distributed', or leave SCHEDULER empty."
        ) from None
    try:
        client = Client(address.strip(), timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MoveHabError(
            f"No Dask scheduler answers at '{address}' ({str(error)[:100]}). Start one with "
            "'dask scheduler' and give its address, or leave SCHEDULER empty."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise MoveHabError(
                f"The scheduler at '{address}' has no workers. Start some with 'dask worker'."
            ) from None
        package = __name__.partition(".")[0]
        versions = client.run(lambda: import_module(package).__version__, on_error="return")
        if any(version != __version__ for version in versions.values()):
            raise MoveHabError(
                f"Not every worker has MoveHab {__version__}. Install that version where they run."
            )
        yield client.get_executor(pure=False)
