"""`xai-study site`: executed notebooks, the docs and a gallery, built by Sphinx with no network."""

import glob
import json
import re
import shutil
import subprocess
import sys
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from xai_helpers.errors import UsageError
from xai_helpers.ownership import check_replaceable, claim
from xai_helpers.paths import ROOT
from xai_helpers.reporting.figures import Recipe
from xai_helpers.studies.parameters import check_folder

SETTINGS = {
    "project": "xai-study",
    "html_title": "When can an explanation be trusted?",
    "html_theme": "furo",
    "extensions": ["myst_nb", "sphinx-mathjax-offline"],
    "myst_enable_extensions": ["dollarmath"],
    "myst_heading_anchors": 3,
    "nb_execution_mode": "off",
    "nb_render_markdown_format": "myst",
    "nb_code_prompt_show": "Show code",
    "nb_code_prompt_hide": "Hide code",
    "html_static_path": ["_static"],
    "html_css_files": ["study.css"],
    "html_show_copyright": False,
    "html_copy_source": False,
}
OWN_PAGES = ("index.html", "gallery.html", "genindex.html", "search.html", "searchindex.js", "objects.inv")
CSS = """
.cell_output .text_html { overflow-x: auto; }
.cell_output table { font-size: .8rem; }
.cell_output table th, .cell_output table td { text-align: left !important; padding: .2em .6em !important; }
.cell_output img, .gallery img { background: white; max-width: 100%; height: auto !important; }
div.cell details.hide.admonition { border: none; box-shadow: none; background: none; margin: .2rem 0; }
div.cell details.hide > summary > p.admonition-title { background: none; padding: 0 .5rem; opacity: .65; }
div.cell details.hide > summary > p.admonition-title::before { display: none; }
h1 { font-size: 1.9em; }
h2 { font-size: 1.4em; margin-top: 2rem; }
"""


def main(given: Namespace) -> None:
    if not all(map(find_spec, ("myst_nb", "furo", "sphinx-mathjax-offline"))):
        raise UsageError("The website needs Sphinx: install this project with its `site` extra.")
    source, out = given.source or ROOT, check_folder("--out", given.out)
    if not (notebooks := sorted((source / "notebooks").glob("*.ipynb"))):
        raise UsageError(f"{source} holds no notebooks; --from takes the --out folder of a run.")
    sources = [*notebooks, *(ROOT / "docs").glob("*.md")]
    check_replaceable(out, [*OWN_PAGES, *(f"{path.parent.name}/{glob.escape(path.stem)}.html" for path in sources)])
    with TemporaryDirectory() as name:
        pages = Path(name) / "pages"
        write_pages(pages, notebooks, source / "figures")
        build = [sys.executable, "-m", "sphinx", "-q", "-d", f"{name}/trees", str(pages), f"{name}/html"]
        if subprocess.run(build, check=False).returncode:
            raise UsageError("Sphinx could not build the site; its messages are above.")
        html = Path(name) / "html"
        (html / ".buildinfo").unlink(missing_ok=True)
        # Only now are the names of the pictures and scripts known.
        with claim(out, [glob.escape(str(path.relative_to(html))) for path in html.rglob("*") if path.is_file()]):
            shutil.copytree(html, out, dirs_exist_ok=True)
    print(f"Open {given.out / 'index.html'}")


def write_pages(pages: Path, notebooks: list[Path], figures: Path) -> None:
    shutil.copytree(ROOT / "docs", pages / "docs")
    shutil.copytree(figures, pages / "figures")
    for folder in ("notebooks", "_static"):
        (pages / folder).mkdir()
    for path in notebooks:
        notebook = json.loads(path.read_text("utf-8"))
        for cell in (cell for cell in notebook["cells"] if cell["cell_type"] == "code"):
            cell["metadata"]["tags"] = ["hide-input"]
        (pages / "notebooks" / path.name).write_text(json.dumps(notebook), "utf-8")
    contents = {
        "The study": [
            f"{path.stem[:2]} {path.stem[3:].replace('_', ' ').capitalize()} <notebooks/{path.stem}>"
            for path in notebooks
        ],
        "Figures": ["gallery"],
        "Manual": list(
            dict.fromkeys(
                re.findall(r"^\| \[.*?\]\((docs/\w+)\.md\)", readme := (ROOT / "README.md").read_text("utf-8"), re.M)
            )
        ),
    }
    trees = (
        f"```{{toctree}}\n:hidden:\n:caption: {name}\n\n" + "\n".join(entries) + "\n```"
        for name, entries in contents.items()
    )
    files = {
        "index.md": "\n\n".join([readme, *trees]),
        "gallery.md": gallery(figures),
        "conf.py": "\n".join(f"{name} = {value!r}" for name, value in SETTINGS.items()),
        "_static/study.css": CSS,
    }
    for name, text in files.items():
        (pages / name).write_text(text, "utf-8")


def gallery(figures: Path) -> str:
    parts, last = ["# Gallery"], ""
    for path in sorted(figures.glob("*.json")):
        recipe, stem = Recipe.read(path), f"figures/{path.stem}"
        if recipe.notebook != last:
            parts.append(f"## {(last := recipe.notebook)[3:].replace('_', ' ').capitalize()}")
        files = (
            f"{{download}}`{name} <{stem}.{kind}>`" for name, kind in (("Data", "csv"), ("PDF", "pdf"), ("SVG", "svg"))
        )
        links = " · ".join([f"[Notebook](notebooks/{recipe.notebook}.ipynb)", *files])
        parts += [f"```{{image}} {stem}.png\n:alt: {recipe.caption}\n:class: gallery\n```", f"{recipe.caption} {links}"]
    return "\n\n".join(parts)
