"""Dask's command line, kept from finding its own address by way of a public one."""

import distributed.utils
from dask.cli import run_cli

if __name__ == "__main__":
    distributed.utils._get_ip = lambda *args, **kwargs: "127.0.0.1"
    run_cli()
