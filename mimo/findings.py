"""What a diagnosis reports."""

from dataclasses import dataclass, fields

OUTAGE = "outage"


@dataclass(frozen=True)
class Finding:
    """A faulty element or an outage. Elements and snapshots count from 0.

    Attributes:
        element: None for an outage.
        kind: dead, attenuated, amplified, phase-shifted, stuck, offset, noisy, intermittent or outage.
        snapshot: The estimated onset. None in a stack of covariances, which has no time.
        end: One past the last snapshot, or None if it lasts.
        detected: How many snapshots had been seen when it was flagged.
        gain_db: The element's gain against a healthy one, where the kind has one.
        phase_deg: The same for its phase.
        noise_db: The power of a noisy or offset element's error, over a healthy one's noise.
        confidence: About 1 less the chance that a healthy array gives evidence as strong. Never below 0.99.
    """

    element: int | None
    kind: str
    snapshot: int | None
    end: int | None = None
    detected: int | None = None
    gain_db: float | None = None
    phase_deg: float | None = None
    noise_db: float | None = None
    confidence: float | None = None


COLUMNS = tuple(field.name for field in fields(Finding))
