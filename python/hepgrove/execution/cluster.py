"""A client of a dask cluster: the user's, or one of our own on loopback."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import distributed

from hepgrove.errors import HepgroveError

_CONNECT_SECONDS = 10  # Also how long a lost scheduler is waited for.


@contextmanager
def connected(scheduler: Any, workers: int) -> Iterator[Any]:
    with ExitStack() as stack:
        cluster = scheduler or stack.enter_context(
            distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                # The status servers run even without a dashboard, by default on every interface.
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        )
        # It would log the traceback of a lost connection, which we report ourselves.
        logger = logging.getLogger("distributed.client")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        try:
            client = distributed.Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise HepgroveError(
                f"cannot reach a dask scheduler at {cluster} ({error}): check --scheduler"
            ) from error
        stack.enter_context(client)
        if not client.nthreads():
            print("Waiting for the cluster's first worker.", file=sys.stderr)
        yield client
