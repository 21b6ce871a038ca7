"""Progress bars, which appear only once a step has taken a while."""

import os
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(steps: Iterable[T], doing: str, *, total: int | None = None, after_seconds: float = 10) -> Iterable[T]:
    # Under the command line, the bar goes to the terminal instead of into the notebook.
    screen = sys.__stderr__ if os.environ.get("XAI_TERMINAL") else sys.stderr
    interval = 0.5 if screen and screen.isatty() else 5
    look = {"unit": "", "file": screen, "leave": False, "smoothing": 0, "miniters": 1}
    return tqdm(steps, doing, total, mininterval=interval, delay=after_seconds, **look)
