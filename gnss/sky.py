"""Where the satellites are, as far as a navigation file tells."""

from dataclasses import dataclass

from ..core.arrays import Floats


@dataclass(frozen=True)
class Sky:
    """Both tables leave out the satellites that the navigation file lacks.

    Attributes:
        lines_of_sight: By satellite: east, north and up of the unit vector towards it, at each row of its track,
            shape (row, 3). NaN where no orbit holds.
        glonass_channels: By satellite.
    """

    lines_of_sight: dict[str, Floats]
    glonass_channels: dict[str, int]
