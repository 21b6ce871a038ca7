"""One pool of workers for all notebooks of a run, so that each does not start and warm up its own.

The command line serves it on the loopback address, with a secret key that the notebooks inherit.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from threading import Thread

from xai_helpers.engine.workers import Done, Job, run_locally
from xai_helpers.errors import UsageError

POOL_VARIABLE = "XAI_POOL"


def share_pool(n_jobs: int) -> None:
    """Serve a pool to this process's children for as long as it lives."""
    key = secrets.token_hex()
    listener = Listener(("127.0.0.1", 0), backlog=8, authkey=key.encode())  # a socket file would not fit a long TMPDIR
    os.environ[POOL_VARIABLE] = f"{key} {listener.address[1]}"

    def serve() -> None:
        while True:
            # A notebook may be stopped half-way, and Ctrl-C reaches the workers too.
            with suppress(OSError, EOFError, AuthenticationError, KeyboardInterrupt), listener.accept() as notebook:
                jobs = notebook.recv()
                try:
                    for done in run_locally(jobs, n_jobs):
                        notebook.send(done)
                except Exception as error:
                    notebook.send(f"{type(error).__name__}: {' '.join(str(error).split())}")
                notebook.poll(None)  # its turn ends when it has stored the results, and hangs up

    Thread(target=serve, daemon=True).start()


@contextmanager
def turn_at_shared_pool() -> Iterator[Connection]:
    """Wait until no other notebook uses the pool."""
    key, port = os.environ[POOL_VARIABLE].split(" ", 1)
    with Client(("127.0.0.1", int(port)), authkey=key.encode()) as pool:
        yield pool


def run_on_shared_pool(jobs: list[Job], pool: Connection) -> Iterator[Done]:
    pool.send(jobs)
    for _ in jobs:
        if isinstance(done := pool.recv(), str):
            raise UsageError(f"The workers stopped. {done} Finished work is kept; try fewer --jobs.")
        yield done
