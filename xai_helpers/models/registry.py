"""The models and truths by name."""

from dataclasses import dataclass

from xai_helpers.parts import Part, by_name

BOTH = ("classification", "regression")


@dataclass(frozen=True)
class GlassBox(Part):
    tasks: tuple[str, ...] = BOTH
    switches: tuple[str, ...] = ()  # of the protocol, besides scaling, that change the fit


GLASS_BOXES: dict[str, GlassBox] = by_name(
    GlassBox("tree", "Decision tree", "models.glass_boxes:tree"),
    GlassBox("logistic", "Logistic", "models.glass_boxes:logistic", ("classification",), ("linear_fit",)),
    GlassBox("naive_bayes", "Naive Bayes", "models.glass_boxes:naive_bayes", ("classification",)),
    GlassBox("linear", "Linear", "models.glass_boxes:linear", ("regression",), ("linear_fit",)),
    GlassBox("ga2m", "GA²M", "models.glass_boxes:ga2m"),
)
PAPER_MODELS = ("tree", "logistic", "naive_bayes", "linear")

BLACK_BOXES: dict[str, Part] = by_name(
    Part("forest", "Full forest", "models.black_boxes:forest"),
    Part("shallow_forest", "Shallow forest", "models.black_boxes:shallow_forest"),
    Part("boosting", "Boosting", "models.black_boxes:boosting"),
    Part("network", "Neural network", "models.black_boxes:network"),
)

HIDDEN_BOXES: dict[str, Part] = by_name(
    Part("hidden_tree", "Hidden tree", "models.hidden_boxes:tree"),
    Part("hidden_logistic", "Hidden logistic", "models.hidden_boxes:logistic"),
    Part("hidden_naive_bayes", "Hidden naive Bayes", "models.hidden_boxes:naive_bayes"),
)

TRUTHS: dict[str, Part] = by_name(
    Part("paper", "Paper's truth", "truths.answers:paper"),
    Part("contribution", "Own contribution", "truths.answers:contribution"),
    Part("shapley", "Shapley value", "truths.answers:shapley"),
    Part("replacement", "Replacement effect", "truths.answers:replacement"),
)
