"""Numba compilation, cached in the user's cache and never inside the package."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import intrinsic

from xai_helpers.paths import cache_dir


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, and keep the machine code for later processes."""
    compiled: Any = numba.njit(function)
    config: Any = numba.config
    previous = config.CACHE_DIR  # numba reads it once, when caching is turned on
    config.CACHE_DIR = previous or str(cache_dir() / "kernels")
    try:
        if hasattr(compiled, "enable_caching"):  # not with NUMBA_DISABLE_JIT
            compiled.enable_caching()
        return compiled
    except RuntimeError:  # no folder can be written, so every process compiles
        return compiled
    finally:
        config.CACHE_DIR = previous


def _popcount(_context: Any, word: Any) -> Any:
    return numba.int64(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


popcount: Any = intrinsic(_popcount)  # the set bits of a uint64, for use inside kernels
