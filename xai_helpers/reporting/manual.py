"""Keep a notebook's links to the manual working wherever the notebook is put."""

import re
from urllib.parse import quote

from xai_helpers.paths import ROOT

MANUAL = ROOT / "docs"
FROM_NOTEBOOKS = "../docs"  # in a checkout, and on the site
IN_A_COPY = "manual"  # made by `init`: JupyterLab opens nothing above the folder that it starts in


def with_manual_at(folder: str, text: str) -> str:
    """Point the links to the manual's pages at `folder`."""
    pages = "|".join(re.escape(path.name) for path in MANUAL.glob("*.md"))
    return re.sub(rf"\]\((?:[\w.%~-]+/)*(?:docs|{IN_A_COPY})/(?={pages})", f"]({quote(folder)}/", text)
