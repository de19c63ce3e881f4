"""Streaming subspace trackers for real and complex data, behind one interface."""

from .apst import Apst
from .base import Tracker
from .geodesic import Dpm, Grouse, NoiseDpm, WeightedGrouse
from .model import TrackerModel
from .projection import Fapi, Grad, Past

__all__ = ["Apst", "Dpm", "Fapi", "Grad", "Grouse", "NoiseDpm", "Past", "Tracker", "TrackerModel", "WeightedGrouse"]
