"""Search a long recording a stretch at a time, so that the search's memory does not grow with its length."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..observations import Observations

_LEAST_EPOCHS = 16_000
_CONTEXT_EPOCHS = 100  # Beyond twice the longest gap: enough to learn trend and noise on its far side.
_LEAST_CONTEXTS = 16  # In a stretch, so that little is searched twice.


@dataclass(frozen=True)
class Stretch:
    """Epochs of the recording: those that are searched together, and those among them that take their results."""

    searched: slice
    decided: slice

    def view(self, observations: Observations) -> Observations:
        """The searched epochs, with every track and signal, and no table copied."""
        epochs, tracks = self.searched, []
        for track in observations.tracks:
            rows = track.rows_in(epochs)
            tables = {name: table[rows] for name, table in track.tables.items()}
            tracks.append(replace(track, epochs=track.epochs[rows] - epochs.start, **tables))
        return Observations(
            observations.times[epochs], observations.elapsed_s[epochs], observations.restarts[epochs], tuple(tracks)
        )


def cut_stretches(observations: Observations, longest_gap_s: float) -> Iterator[Stretch]:
    elapsed_s, n_epochs = observations.elapsed_s, len(observations.times)
    gap_epochs = (np.searchsorted(elapsed_s, elapsed_s + longest_gap_s) - np.arange(n_epochs)).max()
    context = 2 * int(gap_epochs) + _CONTEXT_EPOCHS
    n_stretches = max(n_epochs // max(_LEAST_EPOCHS, _LEAST_CONTEXTS * context), 1)
    for start, stop in itertools.pairwise(k * n_epochs // n_stretches for k in range(n_stretches + 1)):
        yield Stretch(slice(max(start - context, 0), min(stop + context, n_epochs)), slice(start, stop))
