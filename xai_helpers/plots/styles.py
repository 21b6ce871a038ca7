"""Page sizes, fonts, and the one palette."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import matplotlib as mpl
import matplotlib.style

from xai_helpers.errors import check_name
from xai_helpers.seeds import derive


class Style(NamedTuple):
    inches: float
    points: float
    grey: bool = False


STYLES = {
    "one_column": Style(3.4, 7),
    "two_columns": Style(7.0, 8),
    "slides": Style(12.0, 14),
    "greyscale": Style(7.0, 8, grey=True),
}

# Okabe and Ito's colours, with three of Paul Tol's, which colour-blind readers can tell apart.
ORANGE, BLUE, GREEN, RED, PINK, SKY = "#E69F00", "#0072B2", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INDIGO, WINE, OLIVE, GREY, BLACK = "#332288", "#882255", "#999933", "#888888", "#000000"
_GREYS = {ORANGE: "0.55", BLUE: "0", GREEN: "0.3", RED: "0.45", PINK: "0.65", SKY: "0.6", INDIGO: "0.15", WINE: "0.25"}


class Look(NamedTuple):
    colour: str
    marker: str
    dashes: Any = "-"


_CYCLE = (Look(INDIGO, "o"), Look(RED, "s", "--"), Look(SKY, "^", "-."), Look(OLIVE, "D", ":"), Look(WINE, "v", "--"))
_LOOKS = {
    "lime": Look(GREEN, "o"),
    "shap": Look(BLUE, "s", "--"),
    "linda_bn": Look(ORANGE, "^", "-."),
    "acv": Look(PINK, "D", ":"),
    "maple": Look(RED, "v", "-."),
    "kernel_shap": Look(SKY, "P", "--"),
    "lime_continuous": Look(OLIVE, "h", ":"),
    "random": Look(GREY, "x", ":"),
    "all_features": Look(GREY, "+", "--"),
    "ripper": Look(INDIGO, "o"),
    "glocalx": Look(ORANGE, "X", "--"),
    "ga2m": Look(SKY, "p", "--"),
    "small_tree": Look(WINE, "^", "-."),
    "majority": Look(GREY, "x", ":"),
    "teacher": Look(BLACK, "*"),
    "twin": Look(BLACK, "*", ":"),
    "truth": Look(BLACK, "*"),
    "authors": Look(BLACK, "x", "--"),
    **dict(zip(("tree", "logistic", "naive_bayes", "linear"), _CYCLE, strict=False)),
    **dict(zip(("true", "black_box", "queries"), _CYCLE, strict=False)),
    **dict(zip(("published", "revised"), _CYCLE, strict=False)),
}
_OWN = tuple(Look(colour, marker) for marker in "<>*d" for colour in (WINE, INDIGO, BLACK))


def look(name: object, position: int | None = None) -> Look:
    """Return a series' colour, marker and dashes. A user's explainer gets its own from its name alone."""
    found = _LOOKS.get(str(name)) or (_OWN[derive(name) % len(_OWN)] if position is None else _CYCLE[position % 5])
    return found._replace(colour=_GREYS.get(found.colour, "0.4")) if is_grey() else found


def is_grey() -> bool:
    return bool(mpl.rcParams["image.cmap"] == "Greys")


def style(name: str) -> AbstractContextManager[None]:
    """Return a context in which figures are made and saved in one of `STYLES`."""
    inches, points, grey = STYLES[check_name("style", name, STYLES)]
    thin = points / 14
    settings = {
        "figure.figsize": (inches, inches * 0.6),
        "font.family": "DejaVu Sans",  # ships with matplotlib, so every machine draws the same
        "font.size": points,
        "text.hinting": "no_hinting",  # or a label's width depends on the format, and can outgrow its margin
        **dict.fromkeys(["axes.titlesize", "figure.labelsize", "legend.fontsize"], points),
        **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], points * 0.92),
        **dict.fromkeys(["axes.linewidth", "xtick.major.width", "ytick.major.width", "grid.linewidth"], thin),
        **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
        "axes.axisbelow": True,
        "grid.color": "0.9",
        "lines.linewidth": thin * 2,
        "lines.markersize": points * 0.55,
        "lines.markeredgewidth": thin * 1.6,
        "image.cmap": "Greys" if grey else "viridis",
        "savefig.dpi": 200,
        "pdf.fonttype": 42,
        "svg.fonttype": "path",
        "svg.hashsalt": "xai-study",
    }
    return mpl.style.context(["default", settings])
