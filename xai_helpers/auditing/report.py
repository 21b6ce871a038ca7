"""The audit as one self-contained page."""

import base64
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from xai_helpers import plots
from xai_helpers.paths import write_atomically
from xai_helpers.reporting.figures import Recipe
from xai_helpers.reporting.tables import readable, to_csv, to_html
from xai_helpers.studies.naming import title

if TYPE_CHECKING:
    from xai_helpers.auditing.run import Audit

SHOWN_ROWS = 3


def _figure(plot: str, table: pd.DataFrame, caption: str, **options: Any) -> Markup:
    if table.empty:
        return Markup()
    png = Recipe.of(getattr(plots, plot), table, caption, **options).draw("two_columns", ["png"])["png"]
    page = Markup('<figure><img alt="{0}" src="data:image/png;base64,{1}"><figcaption>{0}</figcaption></figure>')
    return page.format(caption, base64.b64encode(png).decode())


def _table(table: pd.DataFrame, digits: int = 2) -> Markup:
    return Markup(f'<div class="wide">{to_html(readable(table, digits))}</div>')  # pandas escapes the cells


def write_report(audit: "Audit", folder: Path) -> Path:
    write_atomically(folder / "scores.csv", to_csv(audit.scores))
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    boxes = audit.grid.summaries().reindex(columns=["model", "test_score", "status"])
    n_explained = int(audit.row_scores["row"].nunique())
    page = environment.get_template("report.html").render(
        audit=audit,
        boxes=boxes,
        n_explained=n_explained,
        shown_rows=range(min(SHOWN_ROWS, n_explained) if boxes["status"].iloc[0] == "ok" else 0),
        parts=audit.contest.teachers().iloc[0],
        figure=_figure,
        table=_table,
        title=title,
    )
    write_atomically(folder / "report.html", page.encode())
    return folder / "report.html"
