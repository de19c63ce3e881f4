"""The life of a flag: raised, described, and cleared when its element recovers."""

import math
from dataclasses import dataclass, replace

from ..core.arrays import Floats
from .description import describe, find_end, find_onset
from .evidence import BLOCK, N_BLOCKS
from .findings import Finding
from .freesubspace import WINDOW
from .scores import THRESHOLD
from .watch import Watch

_LONGEST = N_BLOCKS * BLOCK
# A description is final at this age, while the history still reaches back to the onset.
_MATURE = _LONGEST - 6 * BLOCK
_GAIN_KINDS = ("attenuated", "amplified", "phase-shifted")


@dataclass
class Flag:
    """Attributes: ``score`` is the highest so far, and ``settled`` says that the description is final."""

    finding: Finding
    onset: int
    raised: int
    score: float
    settled: bool = False


class Flags:
    """Attributes: ``raised`` holds the flag of each element that is taken to be faulty now."""

    def __init__(self) -> None:
        self.raised: dict[int, Flag] = {}
        self._cleared: dict[int, Finding] = {}

    def add(self, element: int, score: float, now: int, accuser: Watch) -> Flag:
        since = (self._cleared[element].end or 0) if element in self._cleared else 0
        trace = accuser.trace(element).cut(max(since, now - _LONGEST - 2 * BLOCK))
        onset = find_onset(trace, learned=accuser.learned)
        finding = Finding(element, "", onset, detected=now)
        if accuser.learned:  # Now, before the fault is learned.
            finding = describe(finding, trace.cut(onset), learned=True)
        self.raised[element] = Flag(finding, onset, now, score)
        return self.raised[element]

    def review(self, scores: Floats, now: int, watch: Watch) -> list[tuple[int, int]]:
        """Clear the flags of elements that have long looked sound, and return each with the end of its fault."""
        ends = []
        for element, flag in list(self.raised.items()):
            flag.score = max(flag.score, float(scores[element]))
            if now - flag.raised < _MATURE:
                continue
            if not flag.settled:
                flag.finding, flag.settled = self._describe(element, watch), True
            # A model that learns takes a wrong gain for the right one before long.
            latched = watch.learned and flag.finding.kind in _GAIN_KINDS
            if scores[element] < 0.5 and watch.looks_sound(element) and not latched:
                end = find_end(watch.trace(element).cut(flag.onset), flag.finding.kind, learned=watch.learned)
                self._cleared[element] = replace(self._finding(element, watch), end=end)
                del self.raised[element]
                ends.append((element, end))
        return ends

    def settle(self, watch: Watch) -> None:
        """Describe every flag for the last time, since this watch is ending."""
        for element, flag in self.raised.items():
            flag.finding, flag.settled = self._describe(element, watch), True

    def findings(self, watch: Watch) -> list[Finding]:
        """Return one finding for each element that has ever been flagged."""
        return list((self._cleared | {element: self._finding(element, watch) for element in self.raised}).values())

    def _finding(self, element: int, watch: Watch) -> Finding:
        if element in self._cleared:
            return replace(self._cleared[element], kind="intermittent", end=None)
        # At the threshold, up to one fault-free run in a hundred raises a flag.
        doubt = 0.01 * math.exp(-THRESHOLD * (self.raised[element].score - 1))
        return replace(self._describe(element, watch), confidence=round(1 - doubt, 4))

    def _describe(self, element: int, watch: Watch) -> Finding:
        flag = self.raised[element]
        if flag.settled:
            return flag.finding
        trace = watch.trace(element)
        if not watch.learned:
            return describe(flag.finding, trace.cut(flag.onset), learned=False)
        if trace.first + len(trace.raw) < flag.onset + WINDOW + 4 * BLOCK:
            return flag.finding
        later = describe(flag.finding, trace.cut(flag.onset + WINDOW), learned=True)
        return flag.finding if later.kind in _GAIN_KINDS else later  # By now a gain has been learned.
