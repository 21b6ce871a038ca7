"""`xai-study audit`: notebook 13 on a user's file, or with `--check` only how the file is read."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

from xai_helpers.cli.notebooks import execute, outputs
from xai_helpers.data.own.files import check_file
from xai_helpers.data.own.reading import Options, read_table
from xai_helpers.ownership import check_replaceable, claim
from xai_helpers.paths import NOTEBOOKS

NOTEBOOK = NOTEBOOKS / "13_your_data.ipynb"
CHECKED_FIRST_BYTES = 20e6  # a larger file is read only once, by the notebook


def main(given: Namespace) -> None:
    check_file(given.file)
    options = {one.name: value for one in fields(Options) if (value := getattr(given, one.name)) is not None}
    if given.check:
        print(read_table(given.file, given.target, **options))
    else:
        _audit(given, options)


def _audit(given: Namespace, options: dict[str, Any]) -> None:
    from xai_helpers.engine.shared_pool import share_pool
    from xai_helpers.studies.parameters import resolve

    parameters = {"file": str(given.file), "target": given.target, "options": options, "seed": given.seed}
    parameters |= {"explainers": given.explainers, "n_jobs": given.jobs, "output_dir": str(given.out)}
    out, written = resolve(parameters)["output_dir"], outputs(NOTEBOOK)
    check_replaceable(out, written, inputs=[given.file])
    if given.file.stat().st_size < CHECKED_FIRST_BYTES and given.file.suffix.lower() != ".xlsx":
        for warning in read_table(given.file, given.target, **options).warnings:
            print(f"Warning: {warning}")
    share_pool(given.jobs)
    print(f"Auditing {given.file} ...", flush=True)
    with claim(out, written):
        execute(NOTEBOOK, out / "notebooks" / NOTEBOOK.name, parameters)
    print(f"Wrote {given.out / 'report.html'} and {given.out / 'scores.csv'}")
