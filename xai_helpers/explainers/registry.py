"""The explainers by name."""

from dataclasses import dataclass

from xai_helpers.parts import Part, by_name


@dataclass(frozen=True)
class Explainer(Part):
    switches: tuple[str, ...] = ()  # of the protocol, that only this explainer reads
    signed: bool = False  # whether a weight's sign says which way the row's value pushes the output
    classifiers_only: bool = False


EXPLAINERS: dict[str, Explainer] = by_name(
    Explainer("lime", "LIME", "explainers.lime_weights:lime", signed=True),
    Explainer("shap", "SHAP", "explainers.shap_values:shap", ("shap_background",), signed=True),
    Explainer("linda_bn", "LINDA-BN", "explainers.linda.network:linda_bn", ("linda_sample",), classifiers_only=True),
    Explainer("acv", "ACV", "explainers.acv.explainer:acv", ("acv_targets",)),
    Explainer("maple", "MAPLE", "explainers.maple_slopes:maple"),
    Explainer("kernel_shap", "KernelSHAP", "explainers.shap_values:kernel_shap", signed=True),
    Explainer("lime_continuous", "LIME, undiscretised", "explainers.lime_weights:lime_continuous"),
    Explainer("random", "Random", "explainers.controls:random_weights", signed=True),
    Explainer("all_features", "All features", "explainers.controls:all_features"),
)
PAPER_EXPLAINERS = ("lime", "shap", "linda_bn", "acv")
CONTROLS = ("random", "all_features")
