"""`xai-study figures`: every figure again, in another style."""

from argparse import Namespace

from xai_helpers.errors import UsageError
from xai_helpers.paths import ROOT
from xai_helpers.reporting.figures import restyle
from xai_helpers.studies.parameters import check_folder, resolve


def main(given: Namespace) -> None:
    resolve({"style": given.style, "n_jobs": given.jobs})
    folder = (given.source or ROOT) / "figures"
    if not (count := restyle(folder, check_folder("--out", given.out), given.style, given.jobs)):
        raise UsageError(f"{folder} holds no figures; --from takes the --out folder of a run.")
    print(f"Drew {count} figures in {given.out}")
