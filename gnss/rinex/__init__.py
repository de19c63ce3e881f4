"""Read RINEX observation files into arrays, and write them back with only the repaired bytes changed."""

from ..errors import RinexError
from .reader import Rinex, read
from .writer import Edits, TrackEdits, default_name, pack, patch, unwritable, written_by_us

__all__ = [
    "Edits",
    "Rinex",
    "RinexError",
    "TrackEdits",
    "default_name",
    "pack",
    "patch",
    "read",
    "unwritable",
    "written_by_us",
]
