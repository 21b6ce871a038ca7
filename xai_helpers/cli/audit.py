"""`xai-study audit`: notebook 13 on a user's file."""

from argparse import Namespace
from dataclasses import fields

from xai_helpers.cli.notebooks import execute
from xai_helpers.data.own.files import check_file
from xai_helpers.data.own.reading import Options, prepare
from xai_helpers.engine.shared_pool import share_pool
from xai_helpers.paths import NOTEBOOKS
from xai_helpers.studies.parameters import resolve

CHECKED_FIRST_BYTES = 20e6  # a larger file is read only once, by the notebook


def main(given: Namespace) -> None:
    check_file(given.file)
    options = {one.name: value for one in fields(Options) if (value := getattr(given, one.name)) is not None}
    parameters = {"file": str(given.file), "target": given.target, "options": options, "seed": given.seed}
    parameters |= {"explainers": given.explainers, "n_jobs": given.jobs, "output_dir": str(given.out)}
    resolve(parameters)
    if given.file.stat().st_size < CHECKED_FIRST_BYTES and given.file.suffix.lower() != ".xlsx":
        prepare(given.file, given.target, Options.of(options))
    share_pool(given.jobs)
    print(f"Auditing {given.file} ...", flush=True)
    execute(NOTEBOOKS / "13_your_data.ipynb", given.out / "notebooks" / "13_your_data.ipynb", parameters)
    print(f"Wrote {given.out / 'report.html'} and {given.out / 'scores.csv'}")
