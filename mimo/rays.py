"""The rays of a channel: drawn at random, or from the clustered delay lines of 3GPP TR 38.901."""

from dataclasses import dataclass
from functools import cache
from importlib import resources

import numpy as np

from ..core.arrays import Array, Floats, Integers
from .scenario import Channel

_LIGHT_M_PER_NS = 0.299792458


@dataclass(frozen=True)
class Rays:
    """One entry per ray.

    Attributes:
        path: The path or cluster that the ray belongs to, and is blocked with.
        power: Sums to 1, before the element patterns.
        angles_deg: Shape (4, ray): azimuth and elevation of arrival, then of departure, from each array's boresight.
        drift_deg: Their change per snapshot.
        limits_deg: Shape (4, 1): a drifting angle turns back at this distance from boresight.
        doppler_rad: Per symbol.
        beams: The ray that each stream is beamed along, best first.
    """

    path: Integers
    power: Floats
    delay_ns: Floats
    angles_deg: Floats
    drift_deg: Floats
    limits_deg: Floats
    phase_rad: Floats
    doppler_rad: Floats
    beams: Integers

    def angles_at(self, snapshots: Integers) -> Floats:
        """Return the angles as (4, time, ray), with a time axis of length 1 if they stand still."""
        if not self.drift_deg.any():
            return self.angles_deg[:, None]
        straight = self.angles_deg[:, None] + self.drift_deg[:, None] * snapshots[:, None]
        limits = np.maximum(self.limits_deg[:, None], 1e-12)
        folded: Floats = np.abs((straight - limits) % (4 * limits) - 2 * limits) - limits
        return folded


def draw_rays(channel: Channel, rng: np.random.Generator) -> Rays:
    limits = np.array([[channel.max_azimuth_deg], [channel.max_elevation_deg]] * 2)
    if channel.model == "geometric":
        power = 10 ** (np.array(channel.path_powers_db) / 10)
        path, delay, beams = np.arange(len(power)), rng.exponential(size=len(power)), np.argsort(-power, kind="stable")
        angles = limits * rng.uniform(-1, 1, (4, len(power)))
        drift = channel.drift_deg * (limits > 0) * rng.uniform(-1, 1, angles.shape)
    else:
        path, power, delay, angles, beams = _cdl_rays(channel.model[-1], rng)
        drift = np.zeros_like(angles)
    azimuth, elevation = np.radians(angles[:2])
    closing_m_s = channel.speed_m_s * np.cos(azimuth - rng.uniform(0, 2 * np.pi)) * np.cos(elevation)
    doppler_rad = 2 * np.pi * closing_m_s * channel.carrier_ghz / _LIGHT_M_PER_NS / (1e3 * channel.symbol_rate_khz)
    phase_rad = rng.uniform(0, 2 * np.pi, len(power))
    delay_ns = delay * channel.delay_spread_ns
    return Rays(path, power / power.sum(), delay_ns, angles, drift, limits, phase_rad, doppler_rad, beams)


@cache
def _table(name: str) -> Array:
    text = resources.files("noisespace.data").joinpath("cdl", f"{name}.csv").read_text("utf-8")
    return np.genfromtxt(text.splitlines(), delimiter=",", names=True, dtype=None, encoding="utf-8")


def _cdl_rays(letter: str, rng: np.random.Generator) -> tuple[Integers, Floats, Floats, Floats, Integers]:
    """Spread each cluster into 20 rays (section 7.7.1). Both arrays are upright and face the strongest cluster."""
    clusters, offsets = _table(f"cdl_{letter.lower()}"), _table("ray_offsets")["offset_normalized"]
    (spreads,) = (row for row in _table("cluster_spreads") if row["model"] == letter)
    centres = np.array([clusters["aoa_deg"], 90 - clusters["zoa_deg"], clusters["aod_deg"], 90 - clusters["zod_deg"]])
    centres[::2] -= centres[::2, [np.argmax(clusters["power_db"])]]
    spread_deg = np.array([[spreads[f"c_{angle}_deg"]] for angle in ("asa", "zsa", "asd", "zsd")])
    scattered = [
        np.zeros((4, 1)) if specular else spread_deg * rng.permuted(np.tile(offsets, (4, 1)), axis=1)
        for specular in clusters["specular"]
    ]
    counts = np.array([part.shape[1] for part in scattered])
    row = np.repeat(np.arange(len(clusters)), counts)
    angles = centres[:, row] + np.hstack(scattered)
    # One beam for each direction of departure, along the ray nearest to its cluster's centre.
    central = np.cumsum(counts) - counts + [np.argmin(np.hypot(*part[2:])) for part in scattered]
    by_power = np.argsort(-clusters["power_db"], kind="stable")
    first = np.sort(np.unique(centres[2:, by_power], axis=1, return_index=True)[1])
    power = (10 ** (clusters["power_db"] / 10) / counts)[row]
    return clusters["cluster"][row] - 1, power, clusters["delay_normalized"][row], angles, central[by_power[first]]
