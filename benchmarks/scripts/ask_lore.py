"""Runs beside lore-sa: fit the same kind of forest, and explain rows with the package's defaults."""

import operator
import random
import time

import numpy as np
import pandas as pd
from lore_sa.bbox.sklearn_classifier_bbox import sklearnBBox
from lore_sa.dataset import TabularDataset
from lore_sa.lore import TabularGeneticGeneratorLore
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

TESTS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

random.seed(0)
np.random.seed(0)  # noqa: NPY002 - the package draws from the global streams
given = np.load("question.npz")
categories = np.flatnonzero(given["categorical"]).tolist()


def frame(codes: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({f"f{n}": [f"v{v:.0f}" for v in c] if n in categories else c for n, c in enumerate(codes.T)})


train, rows, others = (frame(given[name]) for name in ("train", "rows", "others"))
labels = given["y"].astype(str)
encode = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), categories), remainder="passthrough", sparse_threshold=0
)
forest = make_pipeline(encode, RandomForestClassifier(random_state=0)).fit(train.to_numpy(), labels)
lore = TabularGeneticGeneratorLore(sklearnBBox(forest), TabularDataset(train.assign(label=labels), "label"))
start = time.process_time()
rules = [lore.explain_instance(row)["rule"] for _, row in rows.iterrows()]
seconds = time.process_time() - start
covers = np.ones((len(rules), len(others)), dtype=bool)
for inside, rule in zip(covers, rules, strict=True):
    for premise in rule["premises"]:
        inside &= TESTS[premise["op"]](others[premise["attr"]], premise["val"]).to_numpy()
np.savez(
    "answer.npz",
    seconds=seconds,
    covers=covers,
    labels=[int(rule["consequence"]["val"]) for rule in rules],
    lengths=[len(rule["premises"]) for rule in rules],
    own=forest.predict(rows.to_numpy()).astype(int),
    others=forest.predict(others.to_numpy()).astype(int),
)
