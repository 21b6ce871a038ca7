"""One pool of workers for all notebooks of a run, so that each does not start and warm up its own.

The command line serves it on the loopback address, with a secret key that the notebooks inherit.
"""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing import AuthenticationError, active_children
from multiprocessing.connection import Client, Connection, Listener
from threading import Event, Lock, Thread

from xai_helpers.engine.workers import Done, Job, run_locally
from xai_helpers.errors import UsageError

POOL_VARIABLE = "XAI_POOL"
STOPPING_SECONDS = 20


@contextmanager
def shared_pool(n_jobs: int) -> Iterator[None]:
    """Serve a pool to this process's children. Work that is running when the block ends is stopped."""
    key, is_over, busy = secrets.token_hex(), Event(), Lock()
    listener = Listener(("127.0.0.1", 0), backlog=8, authkey=key.encode())  # a socket file would not fit a long TMPDIR

    def serve() -> None:
        while not is_over.is_set():
            with suppress(OSError, EOFError, AuthenticationError), listener.accept() as notebook:  # it may be stopped
                jobs = notebook.recv()
                with busy, suppress(KeyboardInterrupt):  # Ctrl-C reaches the workers too
                    if not is_over.is_set():
                        _send_results(jobs, n_jobs, notebook)

    Thread(target=serve, daemon=True).start()
    os.environ[POOL_VARIABLE] = f"{key} {listener.address[1]}"
    try:
        yield
    finally:
        del os.environ[POOL_VARIABLE]
        is_over.set()
        deadline = time.monotonic() + STOPPING_SECONDS
        while busy.locked() and time.monotonic() < deadline:  # else Python would wait for the workers at exit
            for worker in active_children():
                worker.terminate()
            time.sleep(0.1)


def _send_results(jobs: list[Job], n_jobs: int, notebook: Connection) -> None:
    try:
        with closing(run_locally(jobs, n_jobs)) as results:
            for done in results:
                notebook.send(done)
        notebook.poll(None)  # its turn ends when it has stored the results, and hangs up
    except Exception as error:
        notebook.send(f"{type(error).__name__}: {' '.join(str(error).split())}")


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
