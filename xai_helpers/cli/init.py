"""`xai-study init`: an editable copy of the notebooks."""

import shutil
from argparse import Namespace

from xai_helpers.cli.notebooks import COPY_MARK
from xai_helpers.errors import UsageError
from xai_helpers.paths import NOTEBOOKS


def main(given: Namespace) -> None:
    notebooks = sorted(NOTEBOOKS.glob("*.ipynb"))
    if present := [path.name for path in notebooks if (given.folder / path.name).exists()]:
        raise UsageError(f"{given.folder} already has {present[0]}, which would be overwritten; choose another folder.")
    given.folder.mkdir(parents=True, exist_ok=True)
    for path in notebooks:
        shutil.copyfile(path, given.folder / path.name)
    (given.folder / COPY_MARK).write_text("In this folder, `xai-study run` executes these notebooks.\n", "utf-8")
    print(f"Copied {len(notebooks)} notebooks to {given.folder}. There, use `jupyter lab` or `xai-study run`.")
