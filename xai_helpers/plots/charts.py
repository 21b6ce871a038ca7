"""Charts of tidy tables. `by` names the column of series, and `panels` the column with a panel per value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from xai_helpers.plots.layout import Panels, legend_of, levels, page_width, plain, select, series, shown, widest
from xai_helpers.plots.styles import is_grey, look
from xai_helpers.studies.naming import heading


def _row_labels(names: list[Any], column: str) -> tuple[list[str], float]:
    """Return the labels and the height that each needs."""
    labels = [plain(shown(name, column), min(18, page_width() * 0.42), 2) for name in names]
    return labels, 2.3 if any("\n" in label for label in labels) else 1.35


def _label_rows(ax: Axes, labels: list[str]) -> None:
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def dots(
    table: pd.DataFrame,
    *,
    y: str,
    x: str = "estimate",
    by: str | None = None,
    panels: str | None = None,
    xlabel: str = "",
    reference: Sequence[float] = (),
    share_x: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """A dot per line of the table, with its interval if the table has `low` and `high`."""
    names, looks = levels(table, y), series(table, by)
    labels, step = _row_labels(names, y)
    height = len(names) * max(step, 0.52 * len(looks) + 0.5)
    layout = Panels(table, panels, ax, height=height, margin=widest(labels) + 1, least_width=9.5, share=(share_x, True))
    shifts = (np.arange(len(looks)) - (len(looks) - 1) / 2) * 0.8 / len(looks)
    for axes, panel in layout:
        for (value, own), shift in zip(looks.items(), shifts, strict=True):
            rows = select(panel, by, value)
            places = np.array([names.index(name) for name in rows[y]]) + shift
            colours = [own.colour] * len(rows)
            if by is None and y in ("explainer", "method"):
                colours = [look(name).colour for name in rows[y]]
                for name, place, at in zip(rows[y], places, rows[x], strict=True):
                    axes.plot(at, place, color=look(name).colour, marker=look(name).marker)
            else:
                axes.plot(rows[x], places, color=own.colour, marker=own.marker, linestyle="")
            if "low" in rows:
                axes.hlines(places, rows["low"], rows["high"], colors=colours)
        for place in range(1, len(names), 2):
            axes.axhspan(place - 0.5, place + 0.5, color="0.96", zorder=0, linewidth=0)
        for at in reference:
            axes.axvline(at, color="0.4", linewidth=0.6, zorder=1)
        axes.grid(axis="x")
        _label_rows(axes, labels)
    return layout.finish(xlabel, legend=legend_of(looks, by))


def bars(
    table: pd.DataFrame,
    *,
    x: str,
    y: str,
    panels: str | None = None,
    filled: str | None = None,
    xlabel: str = "",
    share_x: bool = False,
    ax: Axes | None = None,
) -> Figure:
    """Horizontal bars. Where the column `filled` is false, a bar is hollow."""
    names = levels(table, y)
    labels, step = _row_labels(names, y)
    layout = Panels(table, panels, ax, height=step * len(names), margin=widest(labels) + 1, share=(share_x, True))
    for value, (axes, rows) in zip(layout.values, layout, strict=True):
        colour = look(value, None if panels in ("explainer", "source") else 0).colour
        faces = [colour if on else "white" for on in rows[filled]] if filled else colour
        axes.barh([names.index(name) for name in rows[y]], rows[x], 0.7, color=faces, edgecolor=colour, linewidth=0.7)
        axes.axvline(0, color="0.4", linewidth=0.6)
        _label_rows(axes, labels)
        if not rows[x].any() and not share_x:
            axes.set(xlim=(0, 1), xticks=[0])
            axes.text(0.5, 0.5, "all zero", ha="center", color="0.4", transform=axes.transAxes)
    return layout.finish(xlabel)


def lines(
    table: pd.DataFrame,
    *,
    x: str,
    y: str = "estimate",
    by: str | None = None,
    panels: str | None = None,
    each: str | None = None,
    xlabel: str = "",
    ylabel: str = "",
    log_x: bool = False,
    share_x: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """A line per series, with a band if the table has `low` and `high`; or a thin line per value of `each`."""
    looks, layout = series(table, by), Panels(table, panels, ax, height=11, least_width=12, share=(share_x, True))
    for axes, panel in layout:
        for value, own in looks.items():
            rows = select(panel, by, value).sort_values(x)
            if each:
                for _, curve in rows.groupby(each):
                    axes.plot(curve[x], curve[y], color=own.colour, linewidth=0.6, alpha=0.7)
                continue
            axes.plot(rows[x], rows[y], color=own.colour, marker=own.marker, linestyle=own.dashes)
            if "low" in rows and len(rows) > 1:
                axes.fill_between(rows[x], rows["low"], rows["high"], color=own.colour, alpha=0.12, linewidth=0)
            elif "low" in rows:
                axes.vlines(rows[x], rows["low"], rows["high"], colors=own.colour)
        axes.grid(axis="y")
        if log_x:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(ScalarFormatter())
            axes.minorticks_off()
    return layout.finish(xlabel or heading(x), ylabel or heading(y), [] if each else legend_of(looks, by), dashed=True)


def scatter(
    table: pd.DataFrame,
    *,
    x: str,
    y: str,
    by: str | None = None,
    panels: str | None = None,
    xlabel: str = "",
    ylabel: str = "",
    diagonal: bool = False,
    share: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """A point per line of the table."""
    looks, layout = series(table, by), Panels(table, panels, ax, height=13, least_width=13, share=(share, share))
    for axes, panel in layout:
        for value, own in looks.items():
            rows = select(panel, by, value)
            axes.plot(rows[x], rows[y], color=own.colour, marker=own.marker, linestyle="", alpha=0.75)
        if diagonal:
            axes.axline((panel[x].mean(),) * 2, slope=1, color="0.4", linewidth=0.6, zorder=1)
        axes.grid()
    return layout.finish(xlabel or heading(x), ylabel or heading(y), legend_of(looks, by))


def heatmap(
    table: pd.DataFrame,
    *,
    x: str,
    y: str,
    value: str,
    panels: str | None = None,
    xlabel: str = "",
    diverging: bool = False,
    ax: Axes | None = None,
) -> Figure:
    """Cells that print their values, from −1 or 0 to 1. A cell without a value shows a dash."""
    import seaborn

    names, columns = levels(table, y), levels(table, x)
    labels = [plain(shown(name, y), min(20, page_width() * 0.5), 1) for name in names]
    heads = [plain(shown(name, x), 12, 1) for name in columns]
    sizes = {
        "height": 1.15 * len(names) + widest(heads),
        "least_width": 3.2 * len(columns),
        "margin": widest(labels) + 1,
    }
    layout = Panels(table, panels, ax, share=(False, True), **sizes)
    colours = "Greys" if is_grey() else seaborn.color_palette("vlag_r" if diverging else "Blues", as_cmap=True)
    for axes, panel in layout:
        cells = (
            panel.pivot(index=y, columns=x, values=value).reindex(index=names, columns=columns).to_numpy(dtype=float)
        )
        signed = diverging and not is_grey()
        axes.pcolormesh(
            range(len(columns)),
            range(len(names)),
            cells if signed else np.abs(cells),
            cmap=colours,
            vmin=-signed,
            vmax=1,
        )
        for (row, column), cell in np.ndenumerate(cells):
            text = "–" if np.isnan(cell) else f"{cell:z.2f}".replace("0.", ".").replace("-", "−")
            ink = "white" if abs(cell) > 0.6 else "black"
            axes.text(column, row, text, ha="center", va="center", size="small", color=ink, in_layout=False)
        _label_rows(axes, labels)
        axes.set_xticks(range(len(columns)), heads, rotation=90)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return layout.finish(xlabel)
