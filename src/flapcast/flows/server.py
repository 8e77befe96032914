"""The Prefect server that a command uses: the user's, or a temporary one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from prefect import get_client
from prefect.settings import get_current_settings

from flapcast.errors import UsageError


@contextmanager
def server_starting() -> Iterator[None]:
    """Let the temporary server, if one is needed, start while other work goes on."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(get_client, sync_client=True)
        yield


def configured_server() -> str | None:
    """The address of the Prefect API that the user has set, once it has answered."""
    if address := get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if error := client.api_healthcheck():
                raise UsageError(
                    f"The Prefect server at {address} does not answer ({error}). Nothing was "
                    "changed. Start it, unset PREFECT_API_URL, or use `flapcast run --no-prefect`."
                )
    return address
