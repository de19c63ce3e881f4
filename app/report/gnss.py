"""The report of one repair, and the index of a batch's reports."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np
from markupsafe import Markup

from ...gnss import figures
from ...gnss.errors import printable
from ...gnss.events import Event, Events, iso_times
from ...gnss.quality import SignalQuality, assess_signals
from ...gnss.result import Repair
from ...gnss.rinex import Rinex
from ..jobs import Outcome, Task, event_rows
from ..summary import FILE_COLUMNS, counted, file_rows
from .page import render, save_page

_MOST_EVENTS = 5000  # About 1 MB. Nobody reads more in a page, and --events gives them all.
_EXAMPLES = 3
_MANY_FLAGS = 20  # Among fewer, one signal may have most by chance.
_CAUSES = {
    "slip": "The phase jumped, or may have, and the receiver said nothing.",
    "lost_lock": "The receiver reported that it had lost the signal.",
    "gap": "The signal was missing for a while.",
    "outlier": "One value was wrong, and the next was back in line.",
    "half_cycle": "The phase may be off by half a cycle.",
    "wrap": "The number was too long for its field, and was shifted back by the program that wrote it.",
    "unchecked": "There was too little evidence to tell a slip from none.",
    "unknown_channel": "The frequency of this GLONASS satellite is unknown.",
    "restart": "The receiver lost power, or was set up at a new site.",
    "unwritable": "The corrected number would not fit its field, or would run into damaged text.",
    "hand_back": "A correction ends, after a long gap or so that the file still joins the next one.",
    "clock_jump": "The receiver reset its clock. That hits all satellites alike, and is not a slip.",
}


def write_report(result: Repair, path: Path, *, dry_run: bool = False) -> None:
    events, times = result.events, result.observations.times
    of_satellites = events[events["sv"] != ""]
    doubtful, large = figures.least_certain(events, _EXAMPLES), figures.largest(events, _EXAMPLES)
    tally = Counter(zip(events["cause"].tolist(), events["action"].tolist(), strict=True))
    listed = _most_telling(events)
    shown = [index for index, name in enumerate(Event._fields) if name != "elevation_deg" or result.sky]
    original, signals = result.recording.original, assess_signals(result)
    repaired, noted = (of_satellites[of_satellites["action"] == action] for action in ("repaired", "noted"))
    repaired_counts = _count_steps(repaired)
    page = render(
        "gnss.html.jinja",
        dry_run=dry_run,
        marker=original.marker if isinstance(original, Rinex) else "",
        counted=counted,
        name=Path(result.recording.name).name,
        result=result,
        period=[time.replace("T", " ") for time in iso_times(times[[0, -1]])] if len(times) else None,
        repaired=repaired_counts,
        flagged=_count_steps(of_satellites[of_satellites["action"] == "flagged"]),
        n_stepless=repaired_counts[0] - _count_steps(repaired[repaired["cycles"] != 0])[0],
        n_kept=_count_steps(noted[noted["cause"] != "hand_back"])[0],
        n_handed_back=tally["hand_back", "noted"],
        worst=_worst(signals),
        signals=[(*row[:-2], round(row.phase_noise_mm, 1), round(row.code_noise_m, 2)) for row in signals],
        causes=[
            (cause, tally[cause, "repaired"], tally[cause, "flagged"], tally[cause, "noted"], meaning)
            for cause, meaning in _CAUSES.items()
            if any(cause == found for found, _ in tally)
        ],
        arcs=figures.plot_arcs(result) if result.observations.tracks else None,
        doubtful=figures.plot_events(result, doubtful) if len(doubtful) else None,
        large=figures.plot_events(result, large) if len(large) else None,
        tracking=figures.plot_tracking(result) if result.searched else None,
        sky=figures.plot_sky(result) if result.sky and result.sky.lines_of_sight else None,
        event_columns=[Event._fields[index] for index in shown],
        event_rows=[[row[index] for index in shown] for row in event_rows(listed, "")],
    )
    save_page(path, page)


def write_index(tasks: Sequence[Task], outcomes: Sequence[Outcome], path: Path) -> None:
    rows = []
    for task, outcome, row in zip(tasks, outcomes, file_rows(tasks, outcomes), strict=True):
        name = printable(task.input.label)
        if task.report is not None and not outcome.error:
            address = quote(task.report.relative_to(path.absolute().parent).as_posix(), errors="surrogateescape")
            name = Markup('<a href="{}">{}</a>').format(address, name)
        rows.append((name, *row[1:]))
    n_failed = sum(bool(outcome.error) for outcome in outcomes)
    save_page(path, render("batch.html.jinja", counted=counted, columns=FILE_COLUMNS, rows=rows, n_failed=n_failed))


def _worst(signals: Sequence[SignalQuality]) -> SignalQuality | None:
    """The signal that has most of many flags, if there is one: they then say little about the rest of the file."""
    n_flagged = sum(row.flagged for row in signals)
    telling = len(signals) > 1 and n_flagged >= _MANY_FLAGS
    return next((row for row in signals if 2 * row.flagged > n_flagged), None) if telling else None


def _count_steps(events: Events) -> tuple[int, int]:
    """At how many places, each a satellite at an epoch, and on how many signals."""
    return len(set(zip(events["time"].tolist(), events["sv"].tolist(), strict=True))), len(events)


def _most_telling(events: Events) -> Events:
    """In order of time, up to the limit: clock jumps before repairs, the least certain first, before the rest."""
    keys = [events["confidence"], events["action"] != "repaired", events["cause"] != "clock_jump"]
    return events[np.sort(np.lexsort(keys)[:_MOST_EVENTS])]
