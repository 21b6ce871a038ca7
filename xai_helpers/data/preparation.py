"""How each data set's file becomes inputs and a target. Each docstring is shown to the reader."""

from collections.abc import Iterable
from pathlib import Path
from zipfile import ZipFile

import pandas as pd

Prepared = tuple[pd.DataFrame, pd.Series]


def _read(path: Path, separator: str = ",") -> pd.DataFrame:
    return pd.read_csv(path, sep=separator, keep_default_na=False, na_values=[""], float_precision="round_trip")


def _separate(frame: pd.DataFrame, target: str, categories: Iterable[str] = ()) -> Prepared:
    """Text columns, and those listed, become categories."""
    inputs = frame.drop(columns=target)
    text = inputs.select_dtypes(exclude=["number", "bool"])
    return inputs.astype(dict.fromkeys([*text, *categories], "category")), frame[target]


def adult(path: Path) -> Prepared:
    """The sampling weight is dropped. All rows stay; `?` is a gap, not a level."""
    X, income = _separate(_read(path).drop(columns="fnlwgt").replace("?", None), "income")
    return X, income == ">50K"


def breast_cancer(path: Path) -> Prepared:
    """The id is dropped."""
    X, diagnosis = _separate(_read(path), "diagnosis")
    return X, diagnosis == "malignant"


def compas(path: Path) -> Prepared:
    """The target is a COMPAS decile of 7 or more. Day counts are absolute, with gaps filled by the mode."""
    X, decile = _separate(_read(path), "decile_score")
    for days in ("days_b_screening_arrest", "days_in_jail"):
        X[days] = X[days].abs().fillna(X[days].abs().mode()[0])
    return X.astype(dict.fromkeys(["is_recid", "is_violent_recid", "two_year_recid"], bool)), decile >= 7


def diabetes(path: Path) -> Prepared:
    """As published; zeros stand for missing measurements."""
    X, outcome = _separate(_read(path), "outcome")
    return X, outcome == "positive"


def iris(path: Path) -> Prepared:
    """Setosa against the other two species."""
    X, species = _separate(_read(path), "species")
    return X, species == "setosa"


def mushroom(path: Path) -> Prepared:
    """Every column is a category; `?` is a level."""
    X, edibility = _separate(_read(path).fillna("?"), "target")
    return X, edibility == "p"


def nursery(path: Path) -> Prepared:
    """`not_recom` against the rest, which the health column decides exactly."""
    X, decision = _separate(_read(path), "target")
    return X, decision == "not_recom"


def bike_sharing(path: Path) -> Prepared:
    """Hourly counts. The four weather readings are numbers and the rest are categories."""
    return _separate(_read(path), "count", ["year", "month", "hour", "holiday", "weekday", "workingday"])


def facebook(path: Path) -> Prepared:
    """Six categories known before posting. The one incomplete row is dropped."""
    calendar = ["Category", "Post Month", "Post Weekday", "Post Hour"]
    posts = _read(path)[["Type", *calendar, "Paid", "Lifetime Post Consumers"]].dropna()
    return _separate(posts.astype({"Paid": bool}), "Lifetime Post Consumers", calendar)


def housing(path: Path) -> Prepared:
    """CHAS and RAD are categories. Column B is derived from race."""
    return _separate(_read(path), "MEDV", ["CHAS", "RAD"])


def real_estate(path: Path) -> Prepared:
    """The row number is dropped."""
    return _separate(_read(path), "price")


def solar_flare(path: Path) -> Prepared:
    """The target is the sum of the three flare counts. Every column is a category."""
    regions, counts = _read(path), ["num_c_class", "num_m_class", "num_x_class"]
    return regions.drop(columns=counts).astype("category"), regions[counts].sum(axis=1)


def student_scores(path: Path) -> Prepared:
    """The Portuguese course. The earlier grades G1 and G2 stay."""
    return _separate(_read(path, ";"), "G3")


def wine_quality(path: Path) -> Prepared:
    """White wines only."""
    return _separate(_read(path), "quality")


def german(path: Path) -> Prepared:
    """The category codes are replaced by short forms of their documented meanings."""
    X, risk = _separate(_read(path), "risk")
    return X, risk == "bad"


def nhanes(path: Path) -> Prepared:
    """The target is death during follow-up. Every row has a gap; training medians fill them."""
    X, years = _separate(_read(path), "y")
    return X, years > 0


def heart(path: Path) -> Prepared:
    """The 297 complete Cleveland rows of 303. The target is any disease."""
    X, severity = _separate(_read(path), "num", ["cp", "restecg", "slope", "thal"])
    return X.astype(dict.fromkeys(["sex", "fbs", "exang"], bool)), severity > 0


def credit_fraud(path: Path) -> Prepared:
    """A third party's subsample: all 492 frauds and 4,920 other rows."""
    X, fraud = _separate(_read(path), "Class")
    return X, fraud == 1


def bank(path: Path) -> Prepared:
    """All columns stay, though `duration` is known only after the call."""
    with ZipFile(path) as archive:
        X, answer = _separate(pd.read_csv(archive.open("bank-full.csv"), sep=";"), "y")
    return X, answer == "yes"
