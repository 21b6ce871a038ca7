"""Kernels for a run of several short notebooks. Each is forked from one process, which has done the slow imports.

A fork shares nothing that a notebook changes, so each notebook still starts afresh.
"""

import gc
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from threading import Lock
from typing import Any

import psutil
from jupyter_client import AsyncKernelManager, KernelConnectionInfo, LocalProvisioner

IMPORTED = ("xai_helpers.notebook", *(f"matplotlib.backends.backend_{kind}" for kind in ("agg", "pdf", "svg")))


@contextmanager
def forking(*, if_wanted: bool) -> Iterator[type[AsyncKernelManager]]:
    """Yield a kind of kernel manager. Its forked kernels end with the block."""
    if not if_wanted or sys.platform != "linux":  # elsewhere, forking is unsafe or impossible
        yield AsyncKernelManager
        return
    ours, theirs = Pipe()
    turn = Lock()

    class Provisioner(LocalProvisioner):
        async def launch_kernel(self, cmd: list[str], **_: Any) -> KernelConnectionInfo:
            try:
                with turn:
                    ours.send(cmd[cmd.index("-f") :])
                    self.pid = self.pgid = ours.recv()
            except (EOFError, OSError) as error:
                raise RuntimeError("its kernel did not start") from error
            self.process = _Kernel(self.pid)  # type: ignore[assignment]
            return self.connection_info

    class Manager(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            self.provisioner = Provisioner(kernel_spec=self.kernel_spec, parent=self)

    # A kernel would choose this backend, but by then matplotlib has been imported.
    variables = {"MPLBACKEND": "module://matplotlib_inline.backend_inline", "XAI_TERMINAL": "1", **os.environ}
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=theirs.fileno(), env=variables, start_new_session=True) as parent:
        theirs.close()
        try:
            yield Manager
        finally:
            parent.kill()


class _Kernel(psutil.Process):
    """What Jupyter asks of a `Popen`."""

    stdin = stdout = stderr = None

    def poll(self) -> int | None:
        with suppress(psutil.NoSuchProcess):
            return 1 if self.status() == psutil.STATUS_ZOMBIE else None
        return 1

    def wait(self) -> None:
        """It is not our child, so there is nothing to collect."""

    def send_signal(self, number: int) -> None:
        with suppress(psutil.NoSuchProcess):
            super().send_signal(number)


def _serve() -> None:
    import numpy as np
    from ipykernel.kernelapp import IPKernelApp

    requests, parent = Connection(os.dup(0)), os.getpid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for name in IMPORTED:
        import_module(name)
    import_module("xai_helpers.engine.code").running_code()  # which imports the rest of the package
    gc.freeze()  # or each kernel's collector would copy all the memory that they share
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with suppress(EOFError, OSError):  # the run has ended
        while (arguments := requests.recv()) and (kernel := os.fork()):
            requests.send(kernel)
    if os.getpid() != parent:
        requests.close()
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        np.random.seed()  # noqa: NPY002
        IPKernelApp.launch_instance(arguments, parent_handle=parent)


if __name__ == "__main__":
    _serve()
