"""`xai-study rank`: notebook 16, with the user's explainers among the recorded ones."""

import json
from argparse import Namespace

import pandas as pd

from xai_helpers.cli import run
from xai_helpers.data import suite
from xai_helpers.explainers.registry import EXPLAINER
from xai_helpers.reporting.tables import readable
from xai_helpers.studies.parameters import read_yaml


def main(given: Namespace) -> None:
    choices = [read_yaml(choice) if choice.startswith("{") else choice for choice in given.explainers]
    names = [explainer.name for explainer in EXPLAINER.many(choices)]
    if not suite.is_installed() and "datasets" not in dict(given.parameters):
        print("The suite is not installed, so this ranks on the papers' data sets alone. The `suite` extra adds it.")
    parameters = [("explainers", json.dumps(choices)), *given.parameters]
    options: dict[str, object] = {"notebooks": ["16"], "parameters": parameters, "profile": "full"}
    options |= dict.fromkeys(["fresh", "resume", "record"], False)
    run.main(Namespace(**vars(given) | options))
    board = pd.read_csv(given.out / "results" / "leaderboard.csv")
    board["place"] = board.groupby("question")["mean_rank"].rank(method="min").astype(int)
    own = board[board["explainer"].isin(names)]
    shown = ["question", "explainer", "place", "mean_rank", "score", "covered", "datasets"]
    print(readable(own[shown]).to_string(index=False))
    print(f"The diagram is {given.out / 'figures' / '16_ranks.pdf'}, and the table 16_table_ranks.tex beside it.")
