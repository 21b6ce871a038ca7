"""The README's findings are the overview's, whose committed outputs nbval checks against the record."""

import re
from urllib.parse import unquote

import nbformat
from conftest import ROOT

README = (ROOT / "README.md").read_text("utf-8")
FINDINGS = re.findall(r"^- .*", README.partition("## Findings")[2].partition("\n## ")[0], re.M)


def test_the_readme_has_the_findings_that_the_overview_computes():
    cells = nbformat.read(ROOT / "notebooks" / "00_overview.ipynb", 4).cells
    computed = [cell for cell in cells if cell.cell_type == "code"][-1].outputs[0].data["text/markdown"]
    assert [line.replace("](notebooks/", "](") for line in FINDINGS] == computed.splitlines()
    assert 0 < len(FINDINGS) <= 6


def test_each_finding_links_to_a_heading_and_gives_an_interval_or_a_control():
    for line in FINDINGS:
        notebook, anchor = re.search(r"\]\((notebooks/\w+\.ipynb)#([^)]+)\)", line).groups()
        text = "\n".join(cell.source for cell in nbformat.read(ROOT / notebook, 4).cells)
        assert unquote(anchor) in [heading.replace(" ", "-") for heading in re.findall(r"^##+ (.*)", text, re.M)]
        assert re.search(r"\[[+-]?\d\.\d+, [+-]?\d\.\d+\]|control", line), line
