"""`xai-study init`: an editable copy of the notebooks."""

import shutil
from argparse import Namespace

from xai_helpers.cli.notebooks import COPY_MARK
from xai_helpers.ownership import check_replaceable
from xai_helpers.paths import NOTEBOOKS


def main(given: Namespace) -> None:
    notebooks = sorted(NOTEBOOKS.glob("*.ipynb"))
    check_replaceable(given.folder, [path.name for path in notebooks])  # no `claim`: the copies are the user's
    given.folder.mkdir(parents=True, exist_ok=True)
    for path in notebooks:
        shutil.copyfile(path, given.folder / path.name)
    if not (mark := given.folder / COPY_MARK).exists():
        mark.write_text("In this folder, `xai-study run` executes these notebooks.\n", "utf-8")
    print(f"Copied {len(notebooks)} notebooks to {given.folder}. There, use `jupyter lab` or `xai-study run`.")
