"""Replace only what this program wrote.

Each folder that is written to gets a list of those files with their hashes. A file that is not on it, or that has
changed since, is the user's. Where there is no list to ask, as in a folder of version 0.1.0, the content decides.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xai_helpers.errors import UsageError
from xai_helpers.paths import write_atomically

MARKS = ".xai-study-files"
AUDIT_FILES = ("report.html", "scores.csv", "reasons.csv")

_SITE_TITLE = b"When can an explanation be trusted?</title>"
_SITE_ASSETS = ("_static", "_images", "_downloads", "_sphinx_design_static", "searchindex.js", "objects.inv")
_FIRST_WORDS = {
    "scores.csv": b"question,model,truth,explainer,method,",
    "fidelity.csv": b"protocol,dataset,task,model,",
    "surrogates.csv": b"dataset,method,accuracy,fidelity,",
    "claims.csv": b"number,paper,section,claim,",
    "suite.csv": b"protocol,dataset,task,model,",
    "black_boxes.csv": b"dataset,model,explainer,status,question,",
    "leaderboard.csv": b"question,explainer,mean_rank,",
    "reasons.csv": b"row,decision,output,rank,",
}


def check_replaceable(folder: Path, patterns: Sequence[str], *, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse if a file that matches one of these glob patterns below `folder` is the user's, or is an input."""
    sources = [path for path in inputs if path and path.exists()]
    for parent, paths in _by_folder(folder, patterns).items():
        marks = _json(parent / MARKS)
        for path in paths:
            if path.exists() and any(path.samefile(source) for source in sources):
                problem = "is the input"
            elif not _is_ours(path, marks):
                problem = "has changed since xai-study wrote it" if path.name in marks else "is not xai-study's output"
            else:
                continue
            raise UsageError(f"{path} {problem}, and would be overwritten; move it, or choose another folder.")


@contextmanager
def claim(folder: Path, patterns: Sequence[str], *, inputs: Iterable[Path | None] = ()) -> Iterator[None]:
    """Check as `check_replaceable` does, and mark the files as ours when the block ends, however it ends."""
    check_replaceable(folder, patterns, inputs=inputs)
    _mark(folder, patterns, is_final=False)
    try:
        yield
    finally:
        _mark(folder, patterns, is_final=True)


def _by_folder(folder: Path, patterns: Sequence[str]) -> dict[Path, list[Path]]:
    found: dict[Path, list[Path]] = {}
    for path in sorted({path for pattern in patterns for path in folder.glob(pattern)}):
        found.setdefault(path.parent, []).append(path)
    return found


def _mark(folder: Path, patterns: Sequence[str], *, is_final: bool) -> None:
    for parent, paths in _by_folder(folder, patterns).items():
        marks = {path.name: {"sha256": _sha256(path), "is_final": is_final} for path in paths if path.is_file()}
        write_atomically(parent / MARKS, json.dumps(_json(parent / MARKS) | marks, indent=1, sort_keys=True).encode())


def _is_ours(path: Path, marks: dict[str, Any]) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    if not isinstance(mark := marks.get(path.name), dict):
        return _is_recognisable(path)
    # A process that was killed may have written the file again without marking it.
    return mark.get("sha256") == _sha256(path) or (not mark.get("is_final") and _is_recognisable(path))


def _is_recognisable(path: Path) -> bool:
    if path.suffix == ".ipynb":
        return _is_executed_copy(_json(path))
    if path.name == "report.html":
        return b"<title>Audit: predicting " in _start(path)
    if path.name in _FIRST_WORDS:
        return _start(path).startswith(_FIRST_WORDS[path.name])
    for part in (path, *path.parents):
        if part.name in _SITE_ASSETS and _SITE_TITLE in _start(part.with_name("index.html")):
            return True
    if path.suffix == ".html":
        return _SITE_TITLE in _start(path)
    if path.parent.parts[-2:] == ("results", "runs"):
        return {"versions", "units"} <= _json(path).keys() or bool(re.fullmatch(r"\w+\.\d\d\.csv", path.name))
    if re.match(r"\d\d_table_", path.name):
        return path.with_suffix(".csv").exists() and _start(path.with_suffix(".tex")).startswith(b"\\begin{tabular}")
    return {"format_version", "plot", "text_columns"} <= _json(path.with_suffix(".json")).keys()


def _is_executed_copy(notebook: dict[str, Any]) -> bool:
    """Papermill wrote it from another file for one of our runs, and no cell has been added since."""
    run = notebook.get("metadata", {}).get("papermill", {})
    if "output_dir" not in run.get("parameters", {}) or run.get("input_path") == run.get("output_path"):
        return False
    tagged = [cell.get("metadata", {}) for cell in notebook.get("cells", ())]
    return all("papermill" in cell or "papermill-error-cell-tag" in cell.get("tags", ()) for cell in tagged)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(4096)


def _json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
