"""Panels, labels and legends that fit the current style's width. Lengths are in ems of the current font."""

import textwrap
from collections.abc import Iterable, Sequence
from math import ceil
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from xai_helpers.errors import UsageError
from xai_helpers.plots.styles import Look, look
from xai_helpers.studies.naming import OWN_WORDS, title

LETTER = 0.58  # a letter's mean width


def page_width() -> float:
    return float(mpl.rcParams["figure.figsize"][0] * 72 / mpl.rcParams["font.size"])


def plain(text: object, width: float = 99, most_lines: int = 3) -> str:
    """Return text wrapped to `width`, with dollar signs that are not read as mathematics."""
    wrapped = textwrap.fill(str(text), max(6, int(width / LETTER)), max_lines=most_lines, placeholder="…")
    return wrapped.replace("$", r"\$")


def shown(value: object, column: str | None) -> str:
    """Code names become titles, but a table's own words stay as they are."""
    return str(value) if column in OWN_WORDS else title(value)


def levels(table: pd.DataFrame, column: str | None) -> list[Any]:
    return table[column].unique().tolist() if column else [None]


def select(table: pd.DataFrame, column: str | None, value: Any) -> pd.DataFrame:
    return table[table[column] == value] if column else table


class Panels:
    """One axes per value of `column`, in as many rows as the page's width needs."""

    def __init__(
        self,
        table: pd.DataFrame,
        column: str | None,
        ax: Axes | None,
        *,
        height: float,
        least_width: float = 10,
        margin: float = 4,
        share: tuple[bool, bool] = (True, True),
    ) -> None:
        self.values = levels(table, column)
        self.tables = [select(table, column, value) for value in self.values]
        self.own_figure = ax is None
        if ax is not None and len(self.values) > 1:
            raise UsageError(f"ax takes one panel, but {column} has {len(self.values)} values; select one, or omit ax.")
        n_rows = ceil(len(self.values) / max(1, int((page_width() - margin) / least_width)))
        n_columns = ceil(len(self.values) / n_rows)
        self.width = (page_width() - margin) / n_columns - 1
        self.figure: Any = ax.figure if ax else Figure(layout="constrained")
        self.axes = [ax] if ax else self._subplots(n_rows, n_columns, height, share)
        for axes, value in zip(self.axes, self.values, strict=True):
            axes.xaxis.set_major_locator(MaxNLocator(min(8, max(3, int(self.width / 4))), steps=[1, 2, 5, 10]))
            if column:
                axes.set_title(plain(shown(value, column), self.width))

    def _subplots(self, n_rows: int, n_columns: int, height: float, share: tuple[bool, bool]) -> list[Axes]:
        self.figure.set_figheight(0)
        self._grow(n_rows * (height + 3.5) + 2)
        grid = self.figure.subplots(n_rows, n_columns, sharex=share[0], sharey=share[1], squeeze=False).ravel()
        for spare in range(len(self.values), len(grid)):
            grid[spare].remove()
            grid[spare - n_columns].tick_params(labelbottom=True)
        return list(grid[: len(self.values)])

    def _grow(self, ems: float) -> None:
        self.figure.set_figheight(self.figure.get_figheight() + ems * mpl.rcParams["font.size"] / 72)

    def __iter__(self) -> Any:
        return zip(self.axes, self.tables, strict=True)

    def finish(
        self, xlabel: str = "", ylabel: str = "", legend: Sequence[tuple[str, Look]] = (), dashed: bool = False
    ) -> Figure:
        alone = len(self.axes) == 1
        if xlabel:
            label = plain(xlabel, self.width if alone else page_width() - 2)
            (self.axes[0].set_xlabel if alone else self.figure.supxlabel)(label)
        if ylabel:
            height = self.figure.get_figheight() * 72 / mpl.rcParams["font.size"]
            (self.axes[0].set_ylabel if alone else self.figure.supylabel)(plain(ylabel, height - 4))
        if legend:
            self._legend(legend, dashed)
        return self.figure

    def _legend(self, entries: Sequence[tuple[str, Look]], dashed: bool) -> None:
        names = [plain(name, 16, 2) for name, _ in entries]
        handles = [Line2D([], [], color=c, marker=m, linestyle=d if dashed else "") for _, (c, m, d) in entries]
        if not self.own_figure:
            self.axes[0].legend(handles, names)
            return
        widths = [widest([name]) + (3.6 if dashed else 2.4) for name in names]
        n_rows = 1 if sum(widths) < page_width() else ceil(len(names) / max(1, int(page_width() / max(widths))))
        spacing = {"columnspacing": 1.0, "handletextpad": 0.3, "handlelength": 2.2 if dashed else 1.0}
        self.figure.legend(handles, names, loc="outside upper center", ncols=ceil(len(names) / n_rows), **spacing)
        self._grow(1.5 * n_rows + 0.8)


def widest(labels: Iterable[str]) -> float:
    return LETTER * max((len(line) for label in labels for line in label.splitlines()), default=0)


def series(table: pd.DataFrame, by: str | None) -> dict[Any, Look]:
    by_name = by in ("explainer", "source")
    return {value: look(value, None if by_name else place) for place, value in enumerate(levels(table, by))}


def legend_of(looks: dict[Any, Look], by: str | None) -> list[tuple[str, Look]]:
    return [(shown(value, by), own) for value, own in looks.items()] if by else []
