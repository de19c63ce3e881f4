"""Repair consecutive files as one recording, holding only a few of them in memory."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..core.subspace import Model
from .corrections import Carry, Sequel, arc_names, horizon_s
from .observations import Observations
from .options import Options
from .recording import Recording, load
from .repairing import Neighbours, PathLike, repair_recording
from .result import Repair
from .splicing import cut
from .stations import NS_PER_S, Span, find_chains, possible_neighbours, survey

_CONTEXT_EPOCHS = 100  # Beyond the longest gap: enough for the search to learn trend and noise on the far side.


def repair_many(
    paths: Iterable[PathLike],
    options: Options | None = None,
    *,
    nav: PathLike | Sequence[PathLike] = (),
    model: Callable[[int], Model] | None = None,
) -> Iterator[Repair]:
    """Yield the repair of each file. Consecutive files of one station count as one recording, and come in order.

    `repair` describes the options and the errors.
    """
    if isinstance(paths, str):  # Each of its letters would pass for a path.
        raise TypeError(f"expected several paths, such as Path(folder).glob('*.rnx'), not the string {paths!r}")
    options = options or Options()
    alone = dict.fromkeys(map(Path, paths))
    for group in possible_neighbours(alone):
        for chain in find_chains(filter(None, map(survey, group)), options):
            yield from repair_chain(chain, range(len(chain)), options, Carry(), nav=nav, model=model)
            for span in chain:
                del alone[span.path]
    for path in alone:
        yield repair_recording(load(path), options, Neighbours(), nav=nav, model=model)


def context(chain: Sequence[Span], index: int, options: Options) -> range:
    """The files of a chain that the repair of one depends on, itself included."""
    start_ns, stop_ns = _window_ns(chain[index], options)
    return range(
        bisect_left(chain, start_ns, key=lambda span: span.last_ns),
        bisect_right(chain, stop_ns, key=lambda span: span.first_ns),
    )


def repair_chain(
    chain: Sequence[Span],
    indices: range,
    options: Options,
    carry: Carry,
    *,
    nav: PathLike | Sequence[PathLike] = (),
    model: Callable[[int], Model] | None = None,
) -> Iterator[Repair]:
    """Yield the repairs of some files of a chain, given the carry of the file before them."""
    held: dict[int, Recording] = {}
    tails: dict[int, Observations] = {}  # Of a file that is done, only the last epochs matter.
    # Windows differ a little in length. Tails are cut for the longest, so that no result depends on where a run starts.
    tail_ns = max(chain[index].first_ns - _window_ns(chain[index], options)[0] for index in indices)
    for index in indices:
        near, window_ns = context(chain, index, options), _window_ns(chain[index], options)
        tails = {other: tail for other, tail in tails.items() if other in near}
        for other in near:
            if other < index and other not in tails:
                last_ns = chain[other].last_ns
                tails[other] = _within(
                    (held.pop(other, None) or load(chain[other].path)).observations, last_ns - tail_ns, last_ns
                )
            elif other >= index and other not in held:
                held[other] = load(chain[other].path)
        before = [_within(tails[other], *window_ns) for other in near if other < index]
        after = [_within(held[other].observations, *window_ns) for other in near if other > index]
        sequel = Sequel(
            frozenset(name for part in after for track in part.tracks for name in arc_names(track)),
            (chain[near[-1]].last_ns - chain[index].last_ns) / NS_PER_S,
        )
        result = repair_recording(held[index], options, Neighbours(before, after, carry, sequel), nav=nav, model=model)
        carry = result.carry
        yield result
        del result


def _window_ns(span: Span, options: Options) -> tuple[int, int]:
    margin_ns = round((horizon_s(options) + _CONTEXT_EPOCHS * span.interval_s) * NS_PER_S)
    return span.first_ns - margin_ns, span.last_ns + margin_ns


def _within(observations: Observations, start_ns: int, stop_ns: int) -> Observations:
    start, stop = np.searchsorted(observations.times.astype("M8[ns]").astype(np.int64), [start_ns, stop_ns + 1])
    return cut(observations, int(start), int(stop))
