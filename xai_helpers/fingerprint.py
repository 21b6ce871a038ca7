"""A hash of the code that a function depends on, so that an edit never meets a stale result.

It follows names from one top-level definition to the next, through the package's own modules, without
importing them. Comments, docstrings, annotations, layout and error messages are not part of it.
"""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache

from xai_helpers.paths import PACKAGE

# These decide where a file goes or how a mistake is worded, never a number.
WITHOUT_EFFECT = {"xai_helpers.errors", "xai_helpers.paths", "xai_helpers.jit"}
IGNORED_FIELDS = {"annotation", "returns", "type_comment", "type_params", "ctx", "kind"}

Address = tuple[str, str]  # module, name


@cache
def fingerprint(*targets: str) -> str:
    """Hash the definitions given as `module:name`, and every definition in the package that they use."""
    pending = [(module, name) for module, name in (target.split(":") for target in targets)]
    seen: set[Address] = set()
    code = []
    while pending:
        module, name = address = pending.pop()
        if address in seen or module in WITHOUT_EFFECT or not module.startswith(f"{PACKAGE.name}."):
            continue
        seen.add(address)
        definitions, imports = _top_level(module)
        if name in definitions:
            words, used = _summary(module, name)
            code.append(words)
            pending += [(module, other) for other in used]
        elif name in imports:
            pending.append(imports[name])
    return hashlib.sha256("\n".join(sorted(code)).encode()).hexdigest()[:16]


@cache
def _top_level(module: str) -> tuple[dict[str, ast.AST], dict[str, Address]]:
    path = PACKAGE.parent.joinpath(*module.split("."))
    tree = ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text("utf-8"))
    definitions: dict[str, ast.AST] = {}
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            definitions[node.name] = node
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            assigned = (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
            definitions |= {name.id: node for name in assigned}
    imports = {
        alias.asname or alias.name: (node.module or "", alias.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    return definitions, imports


@cache
def _summary(module: str, name: str) -> tuple[str, frozenset[str]]:
    """Return a definition's words, and the names that it uses."""
    parts = list(_flatten(_top_level(module)[0][name]))
    words = " ".join(type(part).__name__ if isinstance(part, ast.AST) else repr(part) for part in parts)
    return words, frozenset(part.id for part in parts if isinstance(part, ast.Name))


def _flatten(node: object) -> Iterator[object]:
    """Like `ast.dump`, but the same on every version of Python."""
    if isinstance(node, list):
        for item in node:
            yield from _flatten(item)
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    else:
        yield node
        if isinstance(node, ast.AST) and not isinstance(node, ast.Raise):
            for field, value in ast.iter_fields(node):
                if field not in IGNORED_FIELDS and value is not None and value != []:
                    yield field
                    yield from _flatten(value)
            yield ")"
