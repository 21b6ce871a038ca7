"""Where shipped files are read from, and where the user's cache is written."""

import os
import uuid
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parent
IS_INSTALLED = (PACKAGE / "_resources").is_dir()
ROOT = PACKAGE / "_resources" if IS_INSTALLED else PACKAGE.parent
NOTEBOOKS = ROOT / "notebooks"
BUNDLED = ROOT / "data" / "bundled"
PUBLISHED = ROOT / "data" / "published"


def cache_dir() -> Path:
    """Return the folder for finished units, downloads and compiled kernels."""
    return Path(os.environ.get("XAI_CACHE_DIR") or user_cache_path("xai-study"))


def record_dir() -> Path:
    """Return the folder that holds the recorded full run."""
    return Path(os.environ.get("XAI_RECORD_DIR") or ROOT / "data" / "results")


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, whoever else writes and whenever this process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    partial.write_bytes(content)
    partial.replace(path)
