"""A user's own explainer: one plain function, `explain(model, X_train, X)`."""

import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import cloudpickle
import numpy as np

from xai_helpers.errors import UsageError, check_name
from xai_helpers.explainers.registry import EXPLAINERS, Explainer
from xai_helpers.explainers.request import Request
from xai_helpers.models.problem import Attribution

OPTIONAL_ARGUMENTS = ("seeds", "categorical", "feature_names")


def optional_arguments(function: Callable[..., Any], **offered: Any) -> dict[str, Any]:
    """Return those of the offered arguments that `function` names."""
    return {name: value for name, value in offered.items() if name in inspect.signature(function).parameters}


def check_weights(name: str, result: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return an explainer's result as an array, or say what is wrong with it."""
    try:
        weights = np.asarray(result, dtype=float)
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"{name} must return numbers of shape {shape}, but returned {type(result).__name__}."
        ) from error
    if weights.shape != shape:
        raise UsageError(
            f"{name} returned shape {weights.shape}; it must be {shape}, a weight per row and column of X."
        )
    if not np.isfinite(weights).all():
        raise UsageError(f"{name} returned NaN or infinite weights; give 0 to a column without effect.")
    return weights


@dataclass(frozen=True)
class CustomExplainer(Explainer):
    """Carries its function by value, so that workers run the code that was hashed, wherever they are."""

    pickled: bytes = field(default=b"", repr=False)
    source_hash: str = ""

    @property
    def identity(self) -> str:
        return super().identity + self.source_hash

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return super().__call__(*arguments, name=self.name, function=cloudpickle.loads(self.pickled), **options)


def run_function(request: Request, name: str, function: Callable[..., Any]) -> Attribution:
    """Call the function on copies, once per repeat, and add up the columns of each category."""
    problem, space = request.problem, request.problem.space
    repeats = []
    for seeds in request.seeds:
        extras = optional_arguments(
            function,
            seeds=seeds,
            categorical=space.categorical[space.owner],
            feature_names=list(space.columns),
        )
        result = function(deepcopy(problem.model), problem.X_train.copy(), request.X.copy(), **extras)
        repeats.append(space.total(check_weights(name, result, request.X.shape)))
    return Attribution(np.array(repeats))


def as_explainer(choice: object) -> Explainer:
    """Return the explainer for a registered name, a `module:function` or a function."""
    if isinstance(choice, Explainer):
        return choice
    if isinstance(choice, str) and ":" in choice:
        choice = import_function(choice)
    if not callable(choice):
        return EXPLAINERS[check_name("explainer", choice, EXPLAINERS)]
    name = getattr(choice, "__name__", None) or getattr(choice, "func", type(choice)).__name__
    try:
        inspect.signature(choice).bind(1, 2, 3, **optional_arguments(choice, **dict.fromkeys(OPTIONAL_ARGUMENTS)))
    except TypeError as error:
        raise UsageError(
            f"{name} must take (model, X_train, X), and may take {', '.join(OPTIONAL_ARGUMENTS)}: {error}."
        ) from error
    name = f"own_{name}" if name in EXPLAINERS else name
    pickled, source = _by_value(choice)
    digest = hashlib.sha256(source).hexdigest()[:16]
    return CustomExplainer(
        name, name, "explainers.custom:run_function", signed=True, pickled=pickled, source_hash=digest
    )


def import_function(address: str) -> Callable[..., Any]:
    """Import `module:function` as it is on disk now, looking in the working directory first."""
    module_name = address.partition(":")[0]
    sys.path.insert(0, str(Path.cwd()))
    written, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # bytecode hides edits within a second
    try:
        importlib.invalidate_caches()
        for module in _own_modules(sys.modules.get(module_name)):
            del sys.modules[module.__name__]
        function = resolve_name(address)
    except Exception as error:
        raise UsageError(
            f"Cannot load the explainer {address!r} ({type(error).__name__}: {error}). "
            "Name it as module:function, with the module in the working directory or installed."
        ) from error
    finally:
        sys.path.pop(0)
        sys.dont_write_bytecode = written
    if not callable(function):
        raise UsageError(f"{address!r} is not a function.")
    return function


def _own_modules(start: Any) -> list[Any]:
    """Return a module and the modules beside or below it that it uses, unless it is an installed one."""
    file = getattr(start, "__file__", None)
    if file is None or start.__name__ == "__main__" or "site-packages" in Path(file).parts:
        return []
    folder, found = Path(file).parents[start.__name__.count(".")], [start]
    for module in found:
        for value in list(vars(module).values()):
            other = value if inspect.ismodule(value) else sys.modules.get(getattr(value, "__module__", None) or "")
            path = Path(getattr(other, "__file__", None) or "/")
            foreign = {"site-packages", "xai_helpers"} & set(path.parts) or path.suffix != ".py"
            if other not in found and path.is_relative_to(folder) and not foreign:
                found.append(other)
    return found


def _by_value(function: Callable[..., Any]) -> tuple[bytes, bytes]:
    """Return the pickled function, and bytes that change when its code does."""
    home = inspect.getmodule(function)
    modules = [module for module in _own_modules(home) if sys.modules.get(module.__name__) is module]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickled = cloudpickle.dumps(function)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    files = [getattr(module, "__file__", None) for module in modules or [home]]
    return pickled, pickled + b"".join(Path(file).read_bytes() for file in files if file)


def as_explainers(choices: Any) -> list[Explainer]:
    """Return the explainers for one choice or a list of them, each once."""
    listed = [choices] if isinstance(choices, str) or not isinstance(choices, Iterable) else choices
    explainers = list(dict.fromkeys(map(as_explainer, listed)))
    names = [explainer.name for explainer in explainers]
    if not names:
        raise UsageError(f"explainers is empty; choose from {', '.join(EXPLAINERS)}.")
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"Two explainers are called {twice[0]!r}; give each function its own name.")
    return explainers
