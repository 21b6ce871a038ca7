"""A coarse hash of the package as it runs: of its objects in memory, not of its files on disk."""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from xai_helpers.methods.own_code import code_digest
from xai_helpers.paths import PACKAGE

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "lime", "shap", "wittgenstein", "interpret-core")
# No unit runs any of these, so an edit to a figure or a sentence costs no work.
ONLY_SHOW = ("plots", "reporting", "auditing", "notebook", "cli", "moved", "ownership", "__main__", "_resources")
WRAPPED = ("py_func", "__wrapped__", "__func__", "fget", "func")


@cache
def library_versions() -> dict[str, str]:
    return {"python": "{}.{}".format(*sys.version_info), **{name: version(name) for name in LIBRARIES}}


def running_code() -> str:
    """Changes with any edit to the code that this process has loaded, or to a constant, and with the libraries."""
    seen: set[int] = set()
    words = [repr(library_versions())]
    for module in _modules():
        words += _members(module, seen)
    return hashlib.sha256("\n".join(words).encode()).hexdigest()[:12]


@cache
def _modules() -> list[ModuleType]:
    places = (path.relative_to(PACKAGE).with_suffix("").parts for path in PACKAGE.rglob("[!_.]*.py"))
    names = sorted(".".join(parts) for parts in places if parts[0] not in ONLY_SHOW and "." not in "".join(parts))
    return [import_module(f"{PACKAGE.name}.{name}") for name in names]


def _members(owner: Any, seen: set[int]) -> Iterator[str]:
    for name, value in list(vars(owner).items()):
        if isinstance(value, FunctionType) or not name.startswith("__"):
            yield name
            yield from _words(value, seen)


def _words(value: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(value, str | bytes | int | float | np.generic | range | None):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield repr(value.tolist())
    elif isinstance(value, set | frozenset):
        yield repr(sorted(map(repr, value)))
    elif isinstance(value, list | tuple | Mapping):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _words(item, seen)
    elif isinstance(value, FunctionType | type):
        yield from _definition(value, seen)
    elif is_dataclass(value):
        yield from _words([getattr(value, one.name) for one in fields(value)], seen)
    elif isinstance(value, partial):
        yield from _words([value.func, value.args, value.keywords], seen)
    elif not isinstance(value, ModuleType):
        yield type(value).__name__
        yield from _words([getattr(value, name) for name in WRAPPED if hasattr(value, name)][:1], seen)


def _definition(value: FunctionType | type, seen: set[int]) -> Iterator[str]:
    yield value.__qualname__
    if isinstance(value, FunctionType):
        yield code_digest(value.__code__)
    if id(value) in seen or not (value.__module__ or "").startswith((PACKAGE.name, "__main__")):
        return
    seen.add(id(value))
    if isinstance(value, type):
        yield from _words(value.__bases__, seen)
        yield from _members(value, seen)
    else:
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        yield from _words([value.__defaults__, value.__kwdefaults__, held], seen)
