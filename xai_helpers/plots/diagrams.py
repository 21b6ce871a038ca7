"""Pictures of models: a tree, a Bayesian network, and shape functions."""

from math import cos, sin
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from xai_helpers.plots.layout import Panels, legend_of, page_width, plain, select, series, widest
from xai_helpers.plots.styles import look


def _box(marked: bool) -> dict[str, object]:
    edge = {"edgecolor": look("revised").colour, "linewidth": 1.6} if marked else {"edgecolor": "0.6", "linewidth": 0.6}
    return {"boxstyle": "round,pad=0.3", "facecolor": "white", **edge}


def tree(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Nodes as `node, parent, depth, branch, name, on_path`, in reading order, drawn as an indented outline."""
    layout = Panels(table, None, ax, height=2.0 * len(table) - 4)
    axes, place = layout.axes[0], {node: line for line, node in enumerate(table["node"])}
    indent = min(4, page_width() * 0.3 / max(table["depth"].max(), 1))
    for line, node in enumerate(table.itertuples()):
        start = 1 + node.depth * indent
        if node.parent in place:
            ink: dict[str, Any] = (
                {"color": look("revised").colour, "linewidth": 1.6, "zorder": 2}
                if node.on_path
                else {"color": "0.6", "linewidth": 0.6, "zorder": 1}
            )
            stem = start - indent + min(0.6, indent / 2)
            axes.plot([stem, stem, start], [place[node.parent], line, line], **ink)
        words = plain(f"{node.branch}: {node.name}" if node.parent in place else node.name, page_width() - start - 2, 1)
        axes.text(start, line, words, va="center", bbox=_box(node.on_path), color="black" if node.on_path else "0.35")
    axes.set(xlim=(0, page_width()), ylim=(len(table) - 0.4, -0.6))
    axes.set_axis_off()
    return layout.finish()


def network(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Arcs as `tail, head, marked`, with the nodes on an ellipse. A node whose `head` is marked stands out."""
    nodes = list(dict.fromkeys([*table.loc[table["marked"], "head"], *table["head"], *table["tail"]]))
    nodes = [node for node in nodes if node != ""]
    layout = Panels(table, None, ax, height=max(14, 1.7 * len(nodes)))
    axes, angles = layout.axes[0], np.pi / 2 + np.linspace(0, 2 * np.pi, len(nodes), endpoint=False)
    places = {node: (cos(angle), sin(angle)) for node, angle in zip(nodes, angles, strict=True)}
    marked = set(table.loc[table["marked"], "head"])
    boxes = {
        node: axes.text(
            *places[node], plain(node, page_width() / 3.8, 2), ha="center", va="center", bbox=_box(node in marked)
        )
        for node in nodes
    }
    for tail, head in zip(table["tail"], table["head"], strict=True):
        if tail != "":
            colour = look("revised").colour if marked & {tail, head} else "0.55"
            ends = {"patchA": boxes[tail].get_bbox_patch(), "patchB": boxes[head].get_bbox_patch()}
            axes.annotate(
                "", places[head], places[tail], arrowprops={"arrowstyle": "-|>", "color": colour, **ends}, zorder=4
            )
    axes.set(xlim=(-1.35, 1.35), ylim=(-1.2, 1.2))
    axes.set_axis_off()
    return layout.finish()


def shapes(table: pd.DataFrame, *, label: str = "Effect on the log-odds", ax: Axes | None = None) -> Figure:
    """A GA²M's `feature, level, value, score, effect`: steps for a number, and a dot per level for a category."""
    by = "class" if table["score"].ne("").any() else None
    table = table.rename(columns={"score": "class"})
    looks = series(table, by) if by else {None: look("ga2m")}
    layout = Panels(table, "feature", ax, height=14, least_width=17, share=(False, False))
    for axes, panel in layout:
        levels = list(dict.fromkeys(panel.sort_values("effect")["level"]))
        for value, own in looks.items():
            rows = select(panel, by, value)
            if levels == [""]:
                axes.step(
                    rows["value"], rows["effect"], where="post", color=own.colour, linestyle=own.dashes if by else "-"
                )
                axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
            else:
                places = [levels.index(level) for level in rows["level"]]
                axes.plot(places, rows["effect"], color=own.colour, marker=own.marker, linestyle="")
                names = [level if len(level) <= 18 else f"{level[:17]}…" for level in levels]
                turn = 90 if len(names) * (widest(names) + 0.5) > layout.width - 3 else 0
                size = "small" if len(levels) < 14 else "xx-small"
                axes.set_xticks(range(len(levels)), [plain(name) for name in names], rotation=turn, size=size)
                axes.set_xlim(-0.5, len(levels) - 0.5)
        axes.axhline(0, color="0.4", linewidth=0.6, zorder=1)
    return layout.finish(ylabel=label, legend=legend_of(looks, by), dashed=True)
