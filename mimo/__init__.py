"""Simulate antenna-array links, and find failed elements from the received snapshots alone."""

from typing import TYPE_CHECKING

from ..core.lazy import import_on_use

if TYPE_CHECKING:
    from .covariances import diagnose_covariances
    from .diagnosis import Diagnosis, diagnose
    from .evaluation import Evaluation, evaluate
    from .findings import Finding
    from .geometry import Geometry
    from .monitor import Monitor
    from .planewaves import PlaneWaves
    from .runs import load_run, save_run
    from .scenario import Scenario, load_scenario
    from .simulation import simulate

__all__ = [
    "Diagnosis",
    "Evaluation",
    "Finding",
    "Geometry",
    "Monitor",
    "PlaneWaves",
    "Scenario",
    "diagnose",
    "diagnose_covariances",
    "evaluate",
    "load_run",
    "load_scenario",
    "save_run",
    "simulate",
]

# Simulating needs no numba, and diagnosing no xarray or pydantic, so each name is imported when it is first used.
_NAMES = {
    "covariances": ["diagnose_covariances"],
    "diagnosis": ["Diagnosis", "diagnose"],
    "evaluation": ["Evaluation", "evaluate"],
    "findings": ["Finding"],
    "geometry": ["Geometry"],
    "monitor": ["Monitor"],
    "planewaves": ["PlaneWaves"],
    "runs": ["load_run", "save_run"],
    "scenario": ["Scenario", "load_scenario"],
    "simulation": ["simulate"],
}
__getattr__ = import_on_use(__name__, _NAMES)


def __dir__() -> list[str]:
    return __all__
