"""Find and repair cycle slips in GNSS observations. Start at `repair`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .consecutive import repair_many
    from .errors import RinexError
    from .events import Event, Events
    from .options import Options
    from .repairing import repair
    from .result import Repair

__all__ = ["Event", "Events", "Options", "Repair", "RinexError", "repair", "repair_many"]

_HOMES = {
    "Event": ".events",
    "Events": ".events",
    "Options": ".options",
    "Repair": ".result",
    "RinexError": ".errors",
    "repair": ".repairing",
    "repair_many": ".consecutive",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that the command line can answer ``--help`` without loading numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
