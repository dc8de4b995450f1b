"""Causal discovery with fast, calibrated conditional independence tests."""

from importlib import import_module
from typing import Any

__version__ = "0.1.1"

# Names load on first use, so that importing the package costs nothing.
_HOMES = {
    "CausalGraph": "graph.graph",
    "compare": "graph.compare",
    "Table": "table.table",
    "read_table": "table.reading",
    "DataWarning": "errors",
    "InputError": "errors",
    "TestFailedError": "errors",
    "UntestableError": "errors",
    "CITest": "citests.base",
    "CIResult": "citests.result",
    "FunctionTest": "citests.function",
    "DSeparation": "citests.dseparation",
    "Adaptive": "citests.adaptive",
    "FisherZ": "citests.fisherz",
    "ChiSquared": "citests.chisquared",
    "GSquared": "citests.chisquared",
    "RCoT": "citests.rcot",
    "RCIT": "citests.rcot",
    "KCI": "citests.kci",
    "GCM": "citests.gcm",
    "CMIknn": "citests.cmiknn",
    "CCI": "citests.cci",
    "FCIT": "citests.fcit",
    "HSIC": "citests.hsic",
    "DistanceCorrelation": "citests.dcor",
    "SumRankCorrelation": "citests.rank",
    "MaxRankCorrelation": "citests.rank",
    "Oracle": "oracle.oracle",
    "PC": "search.pc",
    "DirectLiNGAM": "search.lingam.estimator",
    "Knowledge": "search.knowledge",
    "bootstrap": "trust.bootstrap",
    "check_graph": "trust.check_graph",
    "check_test": "trust.check_test",
    "simulate": "simulation.graphs",
    "report": "reports.page",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "adapters":
        return import_module("causalci.adapters")
    if name not in _HOMES:
        raise AttributeError(f"module 'causalci' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"causalci.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__", "adapters"]
