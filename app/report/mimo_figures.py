"""The figures of the antenna reports, as plain matplotlib figures."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...core.arrays import Floats
from ...mimo.beams import AZIMUTHS_DEG, beam_pattern, decibels, sidelobe_level
from ...mimo.diagnosis import Diagnosis

if TYPE_CHECKING:
    from ...mimo.evaluation import Detection, Evaluation, Quality

_HEALTHY, _FAULTY, _CORRECTED = "#8c96a0", "#d55e00", "#0072b2"
_KIND_STYLES = {
    "dead": ("X", "#000000"),
    "attenuated": ("v", "#e69f00"),
    "amplified": ("^", "#e69f00"),
    "phase-shifted": ("D", "#0072b2"),
    "stuck": ("s", "#cc79a7"),
    "offset": ("P", "#cc79a7"),
    "noisy": ("*", "#d55e00"),
    "intermittent": ("h", "#009e73"),
}
_MOST_LABELS = 32
_BEAM_FLOOR_DB = -60


def _figure(height: float) -> Figure:
    return Figure(figsize=(10, height), layout="constrained")


def plot_array(diagnosis: Diagnosis) -> Figure:
    """Draw the elements where they stand, or in a row if that is unknown, and mark the faulty ones."""
    geometry, count = diagnosis.geometry, diagnosis.n_elements
    planar = geometry is not None and geometry.axes.shape[1] == 2
    figure = _figure(5 if planar else 1.7)
    axes = figure.subplots()
    points = np.column_stack([geometry.axes[:, 0] if geometry else np.arange(count), np.zeros(count)])
    points = geometry.axes if geometry and planar else points
    axes.scatter(
        points[:, 0],
        points[:, 1],
        s=min(30, (12000 if planar else 2500) / count),
        color=_HEALTHY,
        linewidths=0,
        label="healthy",
    )
    for kind, (marker, colour) in _KIND_STYLES.items():
        if elements := [fault.element or 0 for fault in diagnosis.faults if fault.kind == kind]:
            axes.scatter(
                points[elements, 0],
                points[elements, 1],
                s=130,
                marker=marker,
                color=colour,
                edgecolors="white",
                label=kind,
            )
    for number, fault in enumerate(sorted(fault.element or 0 for fault in diagnosis.faults[:_MOST_LABELS])):
        offset = (0, 8) if planar or number % 2 == 0 else (0, -16)
        axes.annotate(str(fault), tuple(points[fault]), xytext=offset, textcoords="offset points", ha="center")
    axes.set_xlabel("Position (wavelengths)" if geometry else "Element (the geometry is unknown)")
    if planar:
        axes.set(aspect="equal", ylabel="Position (wavelengths)")
        axes.margins(0.08)
        axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)
    else:
        axes.set_yticks([])
        axes.spines[["left", "top", "right"]].set_visible(False)
        figure.legend(loc="outside upper center", ncols=9, frameon=False)
    return figure


def plot_timeline(diagnosis: Diagnosis) -> Figure:
    """Draw the link's power with its outages, over each element's distance from what the others predict."""
    overview, figure = diagnosis.overview, _figure(6)
    link, elements = figure.subplots(2, sharex=True, height_ratios=(1, 3))
    residual = overview.residual_power
    noise = np.median(residual, axis=1)
    reference = float(np.median(noise[noise > 0])) if noise.any() else 1.0
    link.stairs(
        decibels(overview.signal_power / reference), overview.edges, baseline=None, color=_CORRECTED, label="signal"
    )
    link.stairs(decibels(noise / reference), overview.edges, baseline=None, color=_HEALTHY, label="noise")
    top = float(decibels(max(overview.signal_power.max(), noise.max(), reference) / reference)) + 4
    spans = [
        (each.snapshot or 0, (each.end or diagnosis.n_snapshots) - (each.snapshot or 0)) for each in diagnosis.outages
    ]
    if spans:
        link.broken_barh(spans, (-20, top + 20), color=_FAULTY, alpha=0.25, linewidth=0, label="outage")
    link.set(ylim=(-20, top), ylabel="Power (dB)")
    excess_db = decibels(residual / np.where(noise > 0, noise, 1)[:, None])
    rows = np.arange(diagnosis.n_elements + 1) - 0.5
    mesh = elements.pcolormesh(overview.edges, rows, excess_db.T, cmap="Oranges", vmin=1, vmax=13)
    if faults := diagnosis.faults:
        onsets = [fault.snapshot or 0 for fault in faults], [fault.element or 0 for fault in faults]
        elements.scatter(*onsets, marker=">", color="black", clip_on=False, zorder=3, label="onset of a fault")
    elements.set(xlabel="Snapshot", ylabel="Element", xlim=(0, diagnosis.n_snapshots))
    elements.yaxis.set_major_locator(MaxNLocator(integer=True))
    figure.colorbar(mesh, ax=elements, label="Error over a typical element's (dB)", extend="max", pad=0.01)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def _draw_beams(axes: Axes, patterns: Floats, labels: list[str]) -> None:
    for pattern, label, colour in zip(patterns, labels, (_HEALTHY, _FAULTY, _CORRECTED), strict=True):
        axes.plot(AZIMUTHS_DEG, decibels(pattern), color=colour, linewidth=1.1, label=label)
    axes.set(xlim=(-90, 90), ylim=(_BEAM_FLOOR_DB, 3), xlabel="Angle from broadside (degrees)", ylabel="Response (dB)")
    axes.legend(loc="upper right", frameon=False)


def plot_beams(diagnosis: Diagnosis) -> Figure:
    """Draw the beam of a perfect array, and of this one before and after correction, at the end of the recording."""
    if diagnosis.geometry is None:
        raise ValueError("a beam pattern needs the array's geometry")
    patterns = beam_pattern(diagnosis.geometry, np.vstack([np.ones(diagnosis.n_elements), diagnosis.overview.gains]))
    levels = decibels(sidelobe_level(diagnosis.geometry, patterns))
    names = ("perfect", "as recorded", "corrected")
    labels = [
        name + f", sidelobes {level:.0f} dB" * bool(np.isfinite(level))
        for name, level in zip(names, levels, strict=True)
    ]
    figure = _figure(3.6)
    _draw_beams(figure.subplots(), patterns, labels)
    return figure


def _compare(rows: "list[Detection] | list[Quality]", titles: tuple[str, ...], colours: tuple[str, ...]) -> Figure:
    """Draw a panel for each measure: bars at one SNR, or lines over several."""
    figure, names = _figure(3.2), list(dict.fromkeys(row[1] for row in rows))
    snr_db = sorted({row.snr_db for row in rows})
    for column, (axes, title) in enumerate(zip(figure.subplots(1, 3), titles, strict=True), 2):
        values = np.array([row[column] for row in rows], np.float64).reshape(len(snr_db), -1)
        axes.set_title(title, fontsize="medium")
        if np.isnan(values).all():
            axes.text(0.5, 0.5, "not measured", ha="center", transform=axes.transAxes)
            axes.set(xticks=[], yticks=[])
            continue
        if len(snr_db) == 1:
            axes.bar_label(
                axes.bar(names, np.nan_to_num(values[0]), color=colours),
                [f"{v:.3g}".replace("nan", "none") for v in values[0]],
            )
            axes.margins(y=0.12)
        else:
            for line, name, colour, marker in zip(values.T, names, colours, "osx", strict=True):
                axes.plot(snr_db, line, marker=marker, color=colour, label=name)
            axes.set_xlabel("SNR (dB)")
        if np.nanmax(np.abs(values)) == 0:
            axes.set_ylim(-0.02, 1)
    if len(snr_db) > 1:
        handles = max((axes.get_legend_handles_labels()[0] for axes in figure.axes), key=len)
        figure.legend(handles=handles, loc="outside upper center", ncols=3, frameon=False)
    return figure


def plot_detection(evaluation: "Evaluation") -> Figure:
    """Compare the detectors."""
    titles = ("Share of faults found", "Share of runs with a false flag", "Median delay (snapshots)")
    return _compare(evaluation.detection, titles, (_CORRECTED, "#e69f00", _HEALTHY))


def plot_quality(evaluation: "Evaluation") -> Figure:
    """Compare the healthy, the faulty and the corrected array."""
    titles = ("Channel error (dB)", "Highest sidelobe (dB)", "Symbol error rate")
    return _compare(evaluation.quality, titles, (_HEALTHY, _FAULTY, _CORRECTED))


def plot_mean_beams(evaluation: "Evaluation") -> Figure:
    """Draw the three arrays' beams, averaged over the runs at the highest SNR."""
    figure = _figure(3.6)
    _draw_beams(figure.subplots(), evaluation.patterns, ["healthy", "faulty", "corrected"])
    return figure
