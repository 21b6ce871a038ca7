"""Study two's methods, and the learners that are distilled, by name."""

from xai_helpers.parts import Part, by_name

METHODS = {"ripper": "RIPPER", "glocalx": "GLocalX", "ga2m": "GA²M", "maple": "MAPLE", "majority": "Majority class"}

LEARNERS: dict[str, Part] = by_name(
    Part("ripper", "RIPPER", "studies.work.distillation:learn_ripper"),
    Part("ga2m", "GA²M", "studies.work.distillation:learn_ga2m"),
    Part("small_tree", "Small tree", "studies.work.distillation:learn_tree"),
)
LABELS = {"true": "True labels", "black_box": "Black-box labels", "queries": "Labels and queries"}
