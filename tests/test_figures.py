import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from matplotlib.figure import Figure
from PIL import Image

from xai_helpers import UsageError, plots
from xai_helpers.cli import main
from xai_helpers.explainers.registry import EXPLAINERS
from xai_helpers.reporting.figures import Recipe
from xai_helpers.reporting.prose import literal
from xai_helpers.reporting.tables import from_csv, readable, to_csv, to_html, to_latex
from xai_helpers.studies.parameters import STYLE_NAMES

TEXTS = ["<b>", "a_b & c", "$x^$", "=1+1", "age <= 30", "[5%]", "'quoted", "NA", "\\input{x}", "-1"]
TABLE = pd.DataFrame({"feature": TEXTS, "explainer": ["lime", "shap"] * 5, "estimate": np.linspace(-1, 1, 10)})
RECIPE = Recipe.of(plots.dots, TABLE, "A caption.", y="feature", by="explainer")


@pytest.mark.parametrize("style", STYLE_NAMES)
def test_each_style_has_its_real_width_and_embedded_fonts(style):
    files = RECIPE.draw(style)
    picture = Image.open(io.BytesIO(files["png"])).convert("RGB")
    assert picture.width == round(plots.STYLES[style].inches * 200)
    assert b"/FontFile2" in files["pdf"]
    assert np.ptp(np.asarray(picture), axis=2).any() != (style == "greyscale")


def test_restyling_gives_the_same_bytes_and_computes_nothing(cache, tmp_path):
    first = RECIPE.save(tmp_path / "run" / "figures" / "01_dots", "slides")
    assert main(["figures", "--from", "run", "--out", "again", "--style", "slides", "--jobs", "1"]) == 0
    assert {path.suffix[1:]: path.read_bytes() for path in (tmp_path / "again").iterdir()} == first
    assert not cache.exists()


def test_an_explainer_keeps_its_look_whatever_its_company():
    assert len({plots.look(name)[:2] for name in EXPLAINERS}) == len(EXPLAINERS)
    ax = Figure().subplots()
    assert plots.dots(TABLE.query("explainer == 'shap'"), y="feature", by="explainer", ax=ax) is ax.figure
    assert (ax.lines[0].get_color(), ax.lines[0].get_marker()) == plots.look("shap")[:2]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["SHAP"]
    with pytest.raises(UsageError, match="one panel"):
        plots.dots(TABLE, y="feature", panels="explainer", ax=ax)


def test_text_stays_text_in_csv_html_and_markdown():
    from markdown_it import MarkdownIt

    assert b"\n'=1+1," in to_csv(TABLE)
    assert from_csv(to_csv(TABLE), ["feature", "explainer"]).feature.tolist() == TEXTS
    assert "&lt;b&gt;" in to_html(readable(TABLE))
    assert MarkdownIt().render(literal("<b> *a* _b_ [c](d)")) == "<p>&lt;b&gt; *a* _b_ [c](d)</p>\n"


def test_every_committed_figure_has_its_data_and_formats():
    recipes = list((ROOT / "figures").glob("*.json"))
    assert len(recipes) > 30
    assert all(path.with_suffix(kind).stat().st_size for path in recipes for kind in (".csv", ".pdf", ".svg", ".png"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_table_compiles(tmp_path):
    tables = [to_latex(readable(TABLE)), *(path.read_text("utf-8") for path in (ROOT / "figures").glob("*.tex"))]
    body = "\\newpage\n".join(tables)
    (tmp_path / "all.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}{body}\\end{{document}}", "utf-8"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]
