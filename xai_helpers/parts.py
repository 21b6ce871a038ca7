"""A line in a registry: a name, and the address of the code behind it."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from xai_helpers.fingerprint import fingerprint


@dataclass(frozen=True)
class Part:
    """A model, explainer, truth or method. Its code is imported only when it has to run."""

    name: str
    title: str
    target: str  # module:function, below xai_helpers

    @property
    def identity(self) -> str:
        """Changes when the code does, and leaves the stored results of other parts valid."""
        return fingerprint(f"xai_helpers.{self.target}")

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return resolve_name(f"xai_helpers.{self.target}")(*arguments, **options)


def by_name(*parts: Any) -> dict[str, Any]:
    return {part.name: part for part in parts}
