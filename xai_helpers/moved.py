"""Import paths of earlier releases. Each is a module that looks its names up where they are now."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "claims": ["studies.claims"],
    "claims.evidence": ["studies.claims.evidence"],
    "claims.looking_glass": ["studies.claims.looking_glass"],
    "claims.post_hoc": ["studies.claims.post_hoc"],
    "claims.verdicts": ["studies.claims.verdicts"],
    "experiments": [],
    "experiments.examples": ["studies.examples"],
    "experiments.extensions": ["studies.removal", "studies.synthetic"],
    "experiments.fidelity": ["studies.fidelity"],
    "metrics": ["scoring.metrics"],
    "models.truths": ["truths.answers"],
    "presenting": [],
    "presenting.comparisons": ["reporting.comparisons"],
    "presenting.prose": ["reporting.prose"],
    "presenting.tables": ["reporting.tables"],
    "protocol": ["methods.protocol"],
    "statistics": ["scoring.statistics"],
    "models.registry": ["models.catalogue", "truths.registry"],
}
RENAMED = {"experiments.extensions": {"removal_curves": "removal_table"}}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        return ModuleSpec(name, self, is_package=True) if package == __package__ and inner in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        path = module.__name__.partition(".")[2]
        for home in MOVED[path]:
            members = vars(import_module(f"{__package__}.{home}")).items()
            vars(module).update({name: value for name, value in members if not name.startswith("_")})
        vars(module).update({old: vars(module)[new] for old, new in RENAMED.get(path, {}).items()})


def keep_old_paths() -> None:
    sys.meta_path.append(MovedModules())
