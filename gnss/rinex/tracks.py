"""Build each satellite's track from its records."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Integers, Mask
from ..observations import HALF_CYCLE, Track
from .carriers import band, beidou_pair_hz, carrier_hz, companions, phase_signals
from .fields import Bytes
from .header import Header
from .tables import Group, Index, Step


class Sources(NamedTuple):
    """Where a track's columns come from. Per signal, code and Doppler list the types to try, the best first."""

    signals: tuple[str, ...]
    code: list[list[str]]
    doppler: list[list[str]]
    carriers_hz: list[tuple[float, float] | None]

    def track(
        self,
        sv: str,
        epochs: Integers,
        tables: list[Floats],
        lli: Bytes,
        channel: int | None = None,
        half_steps: Mask | None = None,
    ) -> Track:
        """Make the track from the tables of phase, code and, if there is any, Doppler."""
        frequency_hz, step_hz = np.array(self.carriers_hz).T.copy()
        if sv[0] == "C" and self.signals[:2] == ("L1", "L2"):
            frequency_hz[:2] = beidou_pair_hz(tables[0][:, :2])
        doppler_hz = tables[2] if any(self.doppler) else None
        return Track(
            sv, self.signals, epochs, frequency_hz, step_hz, channel, tables[0], lli, tables[1], doppler_hz, half_steps
        )


@lru_cache(maxsize=256)
def find_sources(system: str, names: tuple[str, ...], version: float) -> Sources:
    """Choose among the observation types that a satellite has values for."""
    signals = phase_signals(system, names, version)
    return Sources(
        signals,
        [companions(system, signal, "CP", names, version) for signal in signals],
        [companions(system, signal, "D", names, version) for signal in signals],
        [carrier_hz(system, signal, version) for signal in signals],
    )


def build_tracks(index: Index, header: Header) -> tuple[tuple[Track, ...], Mask]:
    """Return the tracks, and which records have a phase, code or Doppler that cannot be read."""
    present, damaged = index.survey("LCPD")
    sources = {sv: find_sources(sv[0], names, header.version) for sv, names in present.items()}
    groups = {sv: index.by_satellite[sv] for sv, own in sources.items() if own.signals}

    # All tables share one array. Those of phase come first, because only they need loss-of-lock digits.
    sizes = {sv: len(own[0].epochs) * len(sources[sv].signals) for sv, own in groups.items()}
    offsets: dict[str, list[int]] = {sv: [] for sv in groups}
    n_cells = 0
    for table in range(3):
        for sv, size in sizes.items():
            if table < 2 or any(sources[sv].doppler):
                offsets[sv].append(n_cells)
                n_cells += size

    def plan(group: Group) -> Iterable[Step]:
        if group.sv in groups:
            signals, code, doppler, _ = sources[group.sv]
            for offset, table in zip(offsets[group.sv], ([[name] for name in signals], code, doppler), strict=False):
                for column, names in enumerate(table):
                    for name in names:
                        if name in group.places:
                            yield *group.places[name], offset + column, len(signals)

    values, digits, also_damaged = index.gather(plan, n_cells, sum(sizes.values()))
    tracks = []
    for sv, own in groups.items():
        shape = (len(own[0].epochs), len(sources[sv].signals))
        tables = [values[offset : offset + sizes[sv]].reshape(shape) for offset in offsets[sv]]
        lli = digits[offsets[sv][0] :][: sizes[sv]].reshape(shape)
        half_steps = _take_wavelength_factors(own, sources[sv].signals, lli, header)
        tracks.append(sources[sv].track(sv, own[0].epochs, tables, lli, header.glonass_channels.get(sv), half_steps))
    return tuple(tracks), damaged | also_damaged


def _take_wavelength_factors(groups: list[Group], signals: tuple[str, ...], lli: Bytes, header: Header) -> Mask | None:
    """Return where slips come in half cycles, and clear bit 1 of the digits where that is what it stood for.

    In version 2, bit 1 turns the declared factor into the other one. But RTKLIB and other converters for low-cost
    receivers use it as version 3 does, for an unresolved half cycle. Only L2 was ever tracked by squaring, so where
    the declared factor is 1, bit 1 is taken for a change of factor only on L2, and not in RTKLIB's files.
    """
    sv = groups[0].sv
    if sv[0] != "G":
        return None
    half_steps = np.zeros(lli.shape, bool)
    for column, signal in enumerate(signals):
        if header.version >= 3:
            half_steps[:, column] = signal[2:] == "N"  # Codeless tracking.
        elif signal in ("L1", "L2"):
            for group in groups:
                half_steps[group.rows, column] = band("G", signal, header.version) in group.layout.halved(sv)
            may_toggle = half_steps[:, column] | (signal == "L2" and not header.by_rtklib)
            toggled = may_toggle & (lli[:, column] & HALF_CYCLE > 0)
            half_steps[:, column] ^= toggled
            lli[toggled, column] -= HALF_CYCLE
    return half_steps if half_steps.any() else None
