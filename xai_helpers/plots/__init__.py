"""Figures. Each function takes a tidy table and returns a matplotlib figure; none computes or shows anything.

A figure with one panel draws into `ax` if given one. `with style(name):` sets real sizes and fonts.
"""

from xai_helpers.plots.charts import bars, dots, heatmap, lines, scatter
from xai_helpers.plots.diagrams import network, shapes, tree
from xai_helpers.plots.styles import STYLES, look, style

__all__ = ["STYLES", "bars", "dots", "heatmap", "lines", "look", "network", "scatter", "shapes", "style", "tree"]
