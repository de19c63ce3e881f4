"""Figures of a repair. Each function returns a matplotlib Figure, and none needs pyplot or a screen."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from ..core.arrays import Floats, Integers, Mask
from .corrections import longest_join_s, typical_interval_s
from .events import Event, Events, iso_times
from .observations import Track
from .options import SYSTEMS
from .quality import partner, wavelengths_m
from .result import Repair

# From the palette of Okabe and Ito, which holds for colour-blind readers. Shapes differ too.
_BLUE, _VERMILION, _PURPLE, _GREY, _INK = "#0072b2", "#d55e00", "#cc79a7", "#c3cad2", "#1d2733"
_MARKS: dict[str, dict[str, Any]] = {
    "flagged": {"marker": "x", "color": _VERMILION, "markersize": 4.5, "linestyle": "none"},
    "repaired": {"marker": "o", "color": _BLUE, "markersize": 3.5, "linestyle": "none"},
}
_WIDTH_IN = 10.0
_TIME_BINS = 600  # About one per two pixels: nothing finer can be seen.
_EPOCHS_AROUND = 15
_MISFIT_EDGES_M = np.geomspace(1e-4, 1e3, 85)


def plot_arcs(result: Repair) -> Figure:
    """Satellite by time: where each was tracked, with repairs, flags and clock jumps."""
    times = result.observations.times
    tracks = sorted(result.observations.tracks, key=lambda track: list(SYSTEMS).index(track.sv[0]))
    line_of = {track.sv: line for line, track in enumerate(tracks)}
    height_in = 1.4 + 0.115 * max(len(tracks), 8)
    figure = Figure(figsize=(_WIDTH_IN, height_in))
    axes = figure.add_axes((0.06, 0.6 / height_in, 0.91, 1 - 1.25 / height_in))

    days, elapsed_s = dates.date2num(times), result.observations.elapsed_s
    neighbours_s = longest_join_s(
        typical_interval_s(result.observations), np.ptp(elapsed_s) / _TIME_BINS / 4 if len(times) else 0
    )
    arcs = []
    for track in tracks:
        epochs = track.epochs[np.isfinite(track.phase_cycles).any(axis=1)]
        breaks = np.flatnonzero(np.diff(elapsed_s[epochs]) > neighbours_s)
        ends = days[epochs[np.column_stack([np.r_[0, breaks + 1], np.r_[breaks, -1]])]]
        arcs += list(np.stack([ends, np.full(ends.shape, line_of[track.sv])], axis=-1))
    axes.add_collection(LineCollection(arcs, colors=_GREY, linewidths=4, capstyle="round", zorder=1))

    for action, style in _MARKS.items():
        events = _of_satellites(result.events, action)
        lines = np.array([line_of[sv] for sv in events["sv"].tolist()], np.int64)
        seen = _distinct(_time_bins(events["time"], times) * len(tracks) + lines)
        axes.plot(dates.date2num(events["time"][seen]), lines[seen], **style)
    jumps = days[[jump.epoch for jump in result.findings.clock_jumps]]
    axes.vlines(jumps, -1, len(tracks), colors=_PURPLE, linewidths=0.7, zorder=0)

    axes.set_yticks(range(len(tracks)), list(line_of), fontsize=7)
    axes.set_ylim(max(len(tracks), 1) - 0.3, -0.7)
    axes.tick_params(axis="y", length=0)
    axes.tick_params(axis="x", top=True, labeltop=True)
    _time_axis(axes, result)
    keys = [Line2D([], [], color=_GREY, linewidth=4, label="tracked"), *_mark_keys()]
    keys += [Line2D([], [], color=_PURPLE, linewidth=1, label="clock jump")] if len(jumps) else []
    figure.legend(handles=keys, ncols=4, loc="upper center", frameon=False, borderaxespad=0.1)
    return figure


def plot_tracking(result: Repair) -> Figure:
    """Over time: the size of the residuals before repair, and the rank of the tracked subspace."""
    times, findings = result.observations.times, result.findings
    figure = Figure(figsize=(_WIDTH_IN, 4.6))
    margins = {"left": 0.08, "right": 0.97, "top": 0.93, "bottom": 0.15, "hspace": 0.1}
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, 1], gridspec_kw=margins)

    bins, n_sizes = _time_bins(times, times), len(_MISFIT_EDGES_M) - 1
    counts = np.zeros((int(bins.max(initial=0)) + 1, n_sizes))
    for track, residual_m in zip(result.observations.tracks, findings.residual_m, strict=True):
        known = np.isfinite(residual_m)
        sizes = np.searchsorted(_MISFIT_EDGES_M[1:-1], np.abs(residual_m[known]))
        counts += np.bincount(bins[track.epochs[known]] * n_sizes + sizes, minlength=counts.size).reshape(counts.shape)
    days = dates.date2num(times)
    if counts.any():
        edges = np.linspace(days[0], days[-1], len(counts) + 1)
        shades = LinearSegmentedColormap.from_list("count", ["#8fb8d6", "#03395c"])
        above.pcolormesh(edges, _MISFIT_EDGES_M, counts.T, norm=LogNorm(1, max(2, counts.max())), cmap=shades)
        totals = counts.sum(axis=1, keepdims=True)
        middles = np.sqrt(_MISFIT_EDGES_M[1:] * _MISFIT_EDGES_M[:-1])[(counts.cumsum(axis=1) >= totals / 2).argmax(1)]
        above.plot(
            edges[:-1] + np.diff(edges) / 2, np.where(totals[:, 0], middles, np.nan), color="#f0a500", label="median"
        )
        above.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    changes = np.sort(_distinct(bins * (findings.rank.max(initial=0) + 1) + findings.rank))
    below.step(days[changes], findings.rank[changes], where="post", color=_INK, linewidth=1)
    above.set(yscale="log", ylim=_MISFIT_EDGES_M[[0, -1]], ylabel="misfit")
    above.set_yticks([1e-3, 1e-2, 1e-1, 1, 10, 100], ["1 mm", "1 cm", "10 cm", "1 m", "10 m", "100 m"])
    above.minorticks_off()
    below.set(ylim=(0, findings.rank.max(initial=4) + 0.5), ylabel="rank")
    below.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    _time_axis(below, result)
    return figure


def plot_sky(result: Repair) -> Figure:
    """The satellites' paths across the sky, with repairs and flags."""
    if result.sky is None:
        raise ValueError("a sky plot needs a navigation file: repair(..., nav=FILE)")
    figure = Figure(figsize=(6.4, 6.6))
    axes: Any = figure.add_axes((0.07, 0.05, 0.86, 0.83), projection="polar")
    axes.set(theta_zero_location="N", theta_direction=-1, ylim=(0, 90))
    axes.set_thetagrids([0, 90, 180, 270], list("NESW"))
    axes.set_rgrids([30, 60], ["60°", "30°"])

    def place(lines_of_sight: Floats) -> tuple[Floats, Floats]:
        east, north, up = lines_of_sight.T
        return np.arctan2(east, north), np.degrees(np.arccos(up.clip(0, 1)))

    tracks = [track for track in result.observations.tracks if track.sv in result.sky.lines_of_sight]
    paths = [result.sky.lines_of_sight[track.sv][:: 1 + len(track.epochs) // _TIME_BINS] for track in tracks]
    axes.plot(*place(np.vstack([np.zeros((0, 3)), *paths])), ".", color=_GREY, markersize=2)
    for action, style in _MARKS.items():
        events, marked = _of_satellites(result.events, action), [np.zeros((0, 3))]
        for track in tracks:
            rows = np.searchsorted(result.observations.times[track.epochs], events["time"][events["sv"] == track.sv])
            marked.append(result.sky.lines_of_sight[track.sv][rows[_distinct(rows * _TIME_BINS // len(track.epochs))]])
        axes.plot(*place(np.vstack(marked)), **style)
    figure.legend(handles=_mark_keys(), ncols=2, loc="upper center", frameon=False)
    return figure


def least_certain(events: Events, count: int) -> Events:
    """The repairs with the lowest confidence, one per satellite."""
    repairs = _of_satellites(events, "repaired")
    return _first_of_each_satellite(repairs[np.lexsort([-np.abs(repairs["cycles"]), repairs["confidence"]])], count)


def largest(events: Events, count: int) -> Events:
    """The largest repairs and then the largest flagged steps, one per satellite."""
    steps = events[np.abs(events["cycles"]) > 0]
    return _first_of_each_satellite(steps[np.lexsort([-np.abs(steps["cycles"]), steps["action"] != "repaired"])], count)


def plot_events(result: Repair, events: Events) -> Figure:
    """A row per event: its signal before and after repair, and its satellite's misfit to the others."""
    if not len(events) or (events["sv"] == "").any():
        raise ValueError("pass one or more events of satellites: a clock jump has no signal to show")
    height_in = 0.3 + 1.9 * len(events)
    figure = Figure(figsize=(_WIDTH_IN, height_in))
    margins = {"left": 0.09, "right": 0.98, "top": 1 - 0.55 / height_in, "bottom": 0.45 / height_in}
    grid = figure.subplots(len(events), 3, squeeze=False, gridspec_kw={**margins, "hspace": 0.75, "wspace": 0.38})
    for event, row_of_axes in zip(events, grid, strict=True):
        _draw_event(result, event, *row_of_axes)
    for axes in grid.flat:
        axes.axvline(0, color=_GREY, linewidth=1, zorder=0)
        axes.tick_params(labelsize=8)
        axes.locator_params(nbins=4)
        axes.ticklabel_format(useOffset=False)
    for axes in grid[-1]:
        axes.set_xlabel("seconds from the event", fontsize=9)
    return figure


def _draw_event(result: Repair, event: Event, before: Axes, after: Axes, misfit: Axes) -> None:
    observations = result.observations
    index, track = next((index, track) for index, track in enumerate(observations.tracks) if track.sv == event.sv)
    epoch, column = int(np.searchsorted(observations.times, event.time)), track.signals.index(event.signal)
    at = int(np.searchsorted(track.epochs, epoch))
    earlier = np.flatnonzero(np.isfinite(track.phase_cycles[:at, column]))
    start = track.epochs[earlier[-1]] if len(earlier) else epoch  # So that both sides of a gap show.
    rows = slice(*np.searchsorted(track.epochs, [start - _EPOCHS_AROUND, epoch + _EPOCHS_AROUND + 1]))
    seconds = observations.elapsed_s[track.epochs[rows]] - observations.elapsed_s[epoch]
    residual_m, sigma_m = result.findings.residual_m[index][rows], result.findings.sigma_m[index][rows]

    recorded, repaired, reference = _against_reference(result, track, column, rows, residual_m, seconds)
    for axes, cycles, title, colour in ((before, recorded, "before", _VERMILION), (after, repaired, "after", _BLUE)):
        axes.plot(seconds, cycles, ".-", color=colour, linewidth=0.8, markersize=4)
        axes.set_ylabel(f"cycles, against\n{reference}", fontsize=8)
        axes.set_title(title, fontsize=9, pad=3)
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, (low + high) / 2 - 0.6), max(high, (low + high) / 2 + 0.6))  # Noise must not look large.
    if edit := result.edits.get(track.sv):  # Or a flagged neighbour would look like a repair that failed.
        ends = edit.lost_lock[rows, column] & np.isfinite(repaired)
        after.plot(seconds[ends], repaired[ends], "x", color=_VERMILION, markersize=8)
    misfit.fill_between(seconds, -3 * sigma_m, 3 * sigma_m, color=_GREY, linewidth=0)
    misfit.plot(seconds, residual_m, ".", color=_INK, markersize=4)
    misfit.set_xlim(before.get_xlim())
    misfit.set_ylabel("metres", fontsize=8)
    misfit.set_title("misfit to the other satellites, before", fontsize=9, pad=3)

    size = f", {event.cycles:+,.10g} cycle{'s' * (abs(event.cycles) != 1)}" if event.cycles % 0.5 == 0 else ""
    confidence = f", confidence {event.confidence:.6f}" if event.action == "repaired" else ""
    when = iso_times(np.array([event.time]))[0].replace("T", " ")
    size = ", no step" if event.action == "repaired" and event.cycles == 0 else size
    heading = f"{event.sv} {event.signal} at {when}: {event.action} ({event.cause.replace('_', ' ')}){size}{confidence}"
    before.text(-0.3, 1.24, heading, transform=before.transAxes, fontsize=10, fontweight="bold")


def _against_reference(
    result: Repair, track: Track, column: int, rows: slice, residual_m: NDArray[Any], seconds: Floats
) -> tuple[Floats, Floats, str]:
    """A signal's recorded and repaired phase, less whatever best takes out range and clock, and less its drift."""
    edit, wavelength_m = result.edits.get(track.sv), wavelengths_m(result, track)
    correction_cycles = edit.correction_cycles[rows] if edit else np.zeros_like(track.phase_cycles[rows])
    phase_cycles = track.phase_cycles[rows, column]
    other = partner(track, column, rows)
    if other is not None:
        other_m = (track.phase_cycles[rows, other] + correction_cycles[:, other]) * wavelength_m[other]
        recorded, reference = phase_cycles - other_m / wavelength_m[column], track.signals[other]
    elif np.isfinite(residual_m[seconds == 0]).all():
        recorded = np.where(np.isnan(phase_cycles), np.nan, np.nancumsum(residual_m) / wavelength_m[column])
        reference = "other satellites"
    else:
        recorded, reference = phase_cycles - track.code_m[rows, column] / wavelength_m[column], "its code"
    known = np.flatnonzero(np.isfinite(recorded))
    if len(known) < 2:
        return recorded * 0, recorded * 0, reference
    repaired = recorded + correction_cycles[:, column] - correction_cycles[known[0], column]
    trend = np.median(np.diff(repaired[known]) / np.diff(seconds[known])) * (seconds - seconds[known[0]])
    return recorded - recorded[known[0]] - trend, repaired - recorded[known[0]] - trend, reference


def _of_satellites(events: Events, action: str) -> Events:
    chosen: Mask = (events["action"] == action) & (events["sv"] != "")
    return events[chosen]


def _first_of_each_satellite(events: Events, count: int) -> Events:
    return events[np.sort(_distinct(events["sv"]))[:count]]


def _time_bins(moments: NDArray[np.datetime64], times: NDArray[np.datetime64]) -> Integers:
    """Bins of equal length across `times`, and no more of them than epochs."""
    if len(times) < 2:
        return np.zeros(len(moments), np.int64)
    n_bins = min(_TIME_BINS, len(times))
    return np.asarray(np.minimum((moments - times[0]) / (times[-1] - times[0]) * n_bins, n_bins - 1), np.int64)


def _distinct(keys: NDArray[Any]) -> Integers:
    """Where each key first occurs. Drawing marks that hide each other would only take time."""
    return np.unique(keys, return_index=True)[1]


def _mark_keys() -> list[Line2D]:
    return [Line2D([], [], label=action, **style) for action, style in reversed(_MARKS.items())]


def _time_axis(axes: Axes, result: Repair) -> None:
    times = result.observations.times
    if len(times) > 1:
        first, last = dates.date2num(times[[0, -1]])
        axes.set_xlim(first - (last - first) / 200, last + (last - first) / 200)
        locator = dates.AutoDateLocator(minticks=4)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, show_offset=False))
        axes.set_xlabel(f"{result.recording.time_system} time, from {times[0].astype('M8[s]').item()}")
