"""A unit of work: a function and its arguments, with a key of everything that determines the result."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from xai_helpers.data.table import Source
from xai_helpers.fingerprint import fingerprint
from xai_helpers.parts import Part
from xai_helpers.protocol import Protocol

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Failure:
    """Why a unit has no result. It is shown, and never stored."""

    reason: str


@dataclass(frozen=True, eq=False)
class Unit:
    """`work` is `module:function` below `experiments.work`.

    An argument that is a `Source` arrives as its table, and a `Unit`, or a list of them, as its result.
    """

    work: str
    arguments: Mapping[str, Any]

    @property
    def kind(self) -> str:
        return self.work.partition(":")[2]

    @property
    def address(self) -> str:
        return f"xai_helpers.studies.work.{self.work}"

    @cached_property
    def key(self) -> str:
        recipe = [self.work, fingerprint(self.address), {name: _identity(v) for name, v in self.arguments.items()}]
        return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:20]

    @property
    def labels(self) -> dict[str, Any]:
        """The arguments by their names, for people who read stored results."""
        named = {"dataset" if name == "table" else name: value for name, value in self.arguments.items()}
        plain = {name: getattr(value, "name", value) for name, value in named.items()}
        return {name: value for name, value in plain.items() if isinstance(value, str | int | float)}

    def needs(self) -> Iterator["Unit"]:
        for value in self.arguments.values():
            yield from (item for item in (value if isinstance(value, list) else [value]) if isinstance(item, Unit))


def unit(work: str, **arguments: Any) -> Unit:
    return Unit(work, arguments)


def _identity(value: Any) -> Any:
    if isinstance(value, Unit):
        return value.key
    if isinstance(value, Source | Part):
        return [value.name, value.identity]
    if isinstance(value, list | tuple):
        return [_identity(item) for item in value]
    return value.name if isinstance(value, Protocol) else value
