"""What a user may choose about a repair."""

from dataclasses import dataclass

DEFAULT_MAX_GAP_S = 300.0
SYSTEMS = {"G": "GPS", "R": "GLONASS", "E": "Galileo", "C": "BeiDou", "J": "QZSS", "I": "NavIC", "S": "SBAS"}


@dataclass(frozen=True)
class Options:
    """The choices that change the output. `repair` describes them."""

    flag_only: bool = False
    keep_lli: bool = False
    standalone: bool = False
    systems: str | None = None
    max_gap_s: float = DEFAULT_MAX_GAP_S
    mend_clock: bool = False

    def __post_init__(self) -> None:
        if self.systems is not None and not (self.systems and set(self.systems) <= set(SYSTEMS)):
            raise ValueError(f"systems must be letters of {''.join(SYSTEMS)}, such as GE, not {self.systems!r}")
        if not 0 <= self.max_gap_s < float("inf"):
            raise ValueError(f"the longest gap must be 0 seconds or more, and finite, not {self.max_gap_s}")
        if self.mend_clock and (self.flag_only or self.systems is not None):
            raise ValueError(
                "mending the clock changes phase on all systems, so it cannot be limited to flags or some systems"
            )

    def selects(self, sv: str) -> bool:
        return self.systems is None or sv[0] in self.systems
