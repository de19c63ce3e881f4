"""Find and repair cycle slips in GNSS observations. Start at `repair`."""

from typing import TYPE_CHECKING

from ..core.lazy import import_on_use

if TYPE_CHECKING:
    from .consecutive import repair_many
    from .errors import RinexError
    from .events import Event, Events
    from .options import Options
    from .repairing import repair
    from .result import Repair

__all__ = ["Event", "Events", "Options", "Repair", "RinexError", "repair", "repair_many"]

# The command line must answer --help without loading numba.
__getattr__ = import_on_use(
    __name__,
    {
        "consecutive": ["repair_many"],
        "errors": ["RinexError"],
        "events": ["Event", "Events"],
        "options": ["Options"],
        "repairing": ["repair"],
        "result": ["Repair"],
    },
)


def __dir__() -> list[str]:
    return __all__
