"""A figure on disk: its table as CSV, how to draw it as JSON, and the drawing as PDF, SVG and PNG."""

import io
import json
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from xai_helpers.engine.store import FORMAT_VERSION
from xai_helpers.paths import write_atomically
from xai_helpers.reporting.tables import from_csv, text_columns, to_csv

# Without dates and versions, the same results give the same bytes.
FORMATS: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "svg": {"Date": None, "Creator": None},
    "png": {"Software": None},
}


@dataclass(frozen=True)
class Recipe:
    """All that is needed to draw a figure again, in any style."""

    plot: str
    options: dict[str, Any]
    caption: str
    notebook: str
    text_columns: list[str]
    csv: bytes

    @classmethod
    def of(cls, plot: Any, table: pd.DataFrame, caption: str, notebook: str = "", **options: Any) -> "Recipe":
        return cls(plot.__name__, options, caption, notebook, text_columns(table), to_csv(table))

    @classmethod
    def read(cls, path: Path) -> "Recipe":
        fields = json.loads(path.read_text("utf-8"))
        del fields["format_version"]
        return cls(**fields, csv=path.with_suffix(".csv").read_bytes())

    def draw(self, style: str, formats: Sequence[str] = tuple(FORMATS)) -> dict[str, bytes]:
        from xai_helpers import plots

        drawn = {}
        with plots.style(style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the font lacks some scripts; tables show them
            figure = getattr(plots, self.plot)(from_csv(self.csv, self.text_columns), **self.options)
            figure.get_layout_engine().execute(figure)
            figure.set_layout_engine(None)  # laid out once, for every format
            for kind in formats:
                figure.savefig(buffer := io.BytesIO(), format=kind, metadata=FORMATS[kind])
                drawn[kind] = buffer.getvalue()
        return drawn

    def save(self, stem: Path, style: str) -> dict[str, bytes]:
        fields = {"format_version": FORMAT_VERSION} | {k: v for k, v in asdict(self).items() if k != "csv"}
        files = self.draw(style) | {"csv": self.csv, "json": f"{json.dumps(fields, indent=1)}\n".encode()}
        for kind, content in files.items():
            write_atomically(stem.with_suffix(f".{kind}"), content)
        return files


def _redraw(path: Path, out: Path, style: str) -> None:
    Recipe.read(path).save(out / path.stem, style)


def restyle(folder: Path, out: Path, style: str, n_jobs: int) -> int:
    """Draw every figure of `folder` again from its CSV, and return how many there were."""
    from joblib import Parallel, delayed

    return len(Parallel(n_jobs)(delayed(_redraw)(path, out, style) for path in sorted(folder.glob("*.json"))))
