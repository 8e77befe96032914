"""Real servers on loopback, for benchmarks and tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from tenacity import Retrying, stop_after_delay, wait_fixed


def load_prometheus(openmetrics: Path, folder: Path) -> None:
    """Add a file's samples, as few blocks as possible, before the server starts."""
    command = ["promtool", "tsdb", "create-blocks-from", "--max-block-duration=1500h", "--quiet"]
    subprocess.run([*command, "openmetrics", openmetrics, folder / "tsdb"], check=True)


@contextmanager
def prometheus(folder: Path, *flags: str) -> Iterator[str]:
    """Gives its address."""
    address = _free_address()
    (config := folder / "prometheus.yml").touch()
    command = [
        *("prometheus", f"--config.file={config}", f"--web.listen-address={address}"),
        *(f"--storage.tsdb.path={folder / 'tsdb'}", "--storage.tsdb.retention.time=10y"),
        # Equal bounds keep it from compacting while it is measured.
        *("--storage.tsdb.min-block-duration=2h", "--storage.tsdb.max-block-duration=2h"),
    ]
    with _running([*command, *flags], folder, f"http://{address}/-/ready"):
        yield f"http://{address}"


@contextmanager
def victoria_metrics(folder: Path, openmetrics: Iterable[Path], *flags: str) -> Iterator[str]:
    address = _free_address()
    command = ["victoria-metrics", f"-httpListenAddr={address}", "-retentionPeriod=10y"]
    url = f"http://{address}"
    with _running([*command, f"-storageDataPath={folder / 'vm'}", *flags], folder, f"{url}/health"):
        for file in openmetrics:
            httpx.post(f"{url}/api/v1/import/prometheus", content=file.read_bytes(), timeout=600)
        httpx.get(f"{url}/internal/force_flush").raise_for_status()
        yield url


@contextmanager
def prefect_server(folder: Path) -> Iterator[str]:
    """Gives the address of its API."""
    host, port = (address := _free_address()).split(":")
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", host, "--port", port]
    api = f"http://{address}/api"
    with _running([*command, "--no-ui"], folder, f"{api}/health", PREFECT_HOME=str(folder)):
        yield api


@contextmanager
def dask_cluster(folder: Path, prefect_api: str) -> Iterator[tuple[str, Callable[[], float]]]:
    """Two workers of one thread. Gives the address, and a reader of the workers' CPU-seconds."""
    address, dashboard = _free_address(), _free_address()
    dask = [sys.executable, str(Path(__file__).with_name("dask_node.py"))]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address"]
    worker = [*dask, "worker", address, "--no-nanny", "--nthreads", "1", "--memory-limit", "0"]
    worker += ["--preload", "flapcast.flows.launch", *local, "127.0.0.1:0"]
    ready, variables = f"http://{dashboard}/health", {"PREFECT_API_URL": prefect_api}
    scheduler = [*dask, "scheduler", "--port", address.partition(":")[2], *local, dashboard]
    with (
        _running(scheduler, folder / "scheduler", ready),
        _running(worker, folder / "first", ready, **variables) as first,
        _running(worker, folder / "second", ready, **variables) as second,
    ):
        counts = f"http://{dashboard}/json/counts.json"
        while httpx.get(counts).json()["workers"] < 2:
            assert first.poll() is second.poll() is None, f"see the logs in {folder}"
            time.sleep(0.2)
        import psutil  # It comes with Dask.

        workers = [psutil.Process(each.pid) for each in (first, second)]
        yield f"tcp://{address}", lambda: sum(sum(each.cpu_times()[:2]) for each in workers)


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def _running(
    command: list[str], folder: Path, ready: str, **variables: str
) -> Iterator[subprocess.Popen]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{Path(command[0]).name}.log").open("w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | variables)
    try:
        retrying = Retrying(stop=stop_after_delay(120), wait=wait_fixed(0.1), reraise=True)
        retrying(lambda: httpx.get(ready).raise_for_status())
        yield server
    finally:
        server.terminate()
        server.wait()
