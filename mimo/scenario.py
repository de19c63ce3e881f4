"""What to simulate: the tables of a scenario file, with their defaults and their limits."""

import tomllib
from difflib import get_close_matches
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from .geometry import Geometry, grid_shape

# Snapshots times elements. A run is held in memory, at about 30 bytes for each.
MAX_SAMPLES = 2**27
_MAX_FILE_BYTES = 2**20

Decibels = Annotated[float, Field(ge=-200, le=200)]
Loss = Annotated[float, Field(ge=0, le=400)]
Duration = Annotated[float, Field(ge=1)]
Azimuth = Annotated[float, Field(ge=-180, le=180)]
Elevation = Annotated[float, Field(ge=-90, le=90)]
FaultKind = Literal["dead", "attenuated", "phase-shifted", "stuck", "offset", "noisy", "intermittent"]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                close = get_close_matches(key.lower(), cls.model_fields, n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}: {hint}")
        return table


class Antenna(_Table):
    """The array at one end of the link."""

    array: str = "64"
    spacing: float = Field(default=0.5, ge=0.05, le=100)
    pattern: Literal["3gpp", "isotropic"] = "3gpp"
    scatter: float = Field(default=0.0, ge=0, le=1)

    @field_validator("array", mode="before")
    @classmethod
    def _check_array(cls, array: Any) -> str:
        grid_shape(array)
        return str(array)

    @property
    def geometry(self) -> Geometry:
        return Geometry.grid(self.array, self.spacing)


class Transmitter(Antenna):
    array: str = "1"
    streams: int = Field(default=1, ge=1, le=8)


class Channel(_Table):
    model: Literal["geometric", "CDL-A", "CDL-B", "CDL-C", "CDL-D", "CDL-E"] = "geometric"
    fading: Literal["doppler", "independent"] = "doppler"
    carrier_ghz: float = Field(default=28.0, gt=0, le=1e4)
    symbol_rate_khz: float = Field(default=120.0, ge=1e-3, le=1e8)
    speed_m_s: float = Field(default=1.5, ge=0, le=1e4)
    subcarriers: int = Field(default=1, ge=1, le=2**16)
    delay_spread_ns: float = Field(default=30.0, ge=0, le=1e6)
    path_powers_db: list[Decibels] = Field(default=[0.0, -3.0, -6.0, -9.0], min_length=1, max_length=64)
    max_azimuth_deg: float = Field(default=60.0, gt=0, le=90)
    max_elevation_deg: float = Field(default=0.0, ge=0, le=90)
    drift_deg: float = Field(default=0.005, ge=0, le=10)

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        for key in ("path_powers_db", "max_azimuth_deg", "max_elevation_deg", "drift_deg"):
            if self.model != "geometric" and getattr(self, key) != Channel.model_fields[key].default:
                raise ValueError(f"{key} is for the geometric model: {self.model} takes its paths from a table")
        return self


class Blockage(_Table):
    """Each path, or cluster, is clear or blocked as a two-state Markov process."""

    mean_clear: Duration = 600.0
    mean_blocked: Duration = 200.0
    loss_db: Loss = 30.0


class _Event(_Table):
    start: int = Field(default=0, ge=0)
    length: int | None = Field(default=None, ge=1, le=MAX_SAMPLES)

    @property
    def span(self) -> slice:
        return slice(self.start, None if self.length is None else self.start + self.length)


class Outage(_Event):
    loss_db: Loss = 100.0
    new_paths: bool = False


class Interferer(_Event):
    azimuth_deg: Azimuth | None = None
    elevation_deg: Elevation = 0.0
    power_db: Decibels = 10.0


class NoiseBurst(_Event):
    power_db: Loss = 20.0


class Fault(_Event):
    kind: FaultKind
    side: Literal["receiver", "transmitter"] = "receiver"
    elements: list[Annotated[int, Field(ge=0)]] | None = Field(default=None, min_length=1)
    count: int = Field(default=1, ge=1)
    gain_db: float = Field(-6.0, ge=-200, lt=0)
    phase_deg: float = Field(default=45.0, ge=-360, le=360)
    power_db: Decibels = 6.0
    mean_dwell: Duration = 40.0

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.elements is not None and self.count not in (1, len(self.elements)):
            raise ValueError("give elements or count, not both")
        kinds_by_key = {
            "gain_db": ["attenuated"],
            "phase_deg": ["phase-shifted"],
            "power_db": ["noisy", "offset"],
            "mean_dwell": ["intermittent"],
        }
        for key, kinds in kinds_by_key.items():
            if self.kind not in kinds and getattr(self, key) != Fault.model_fields[key].default:
                raise ValueError(f"{key} is for the kind {' or '.join(kinds)}, not {self.kind}")
        return self


class Scenario(_Table):
    """A link and what befalls it. Times are in snapshots, counted from 0."""

    snapshots: int = Field(default=1024, ge=1)
    snr_db: Decibels = 10.0
    seed: int = Field(default=0, ge=0, lt=2**63)
    receiver: Antenna = Antenna()
    transmitter: Transmitter = Transmitter()
    channel: Channel = Channel()
    blockage: Blockage | None = None
    outage: list[Outage] = []
    interferer: list[Interferer] = []
    noise_burst: list[NoiseBurst] = []
    fault: list[Fault] = []

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        sizes = {side: getattr(self, side).geometry.n_elements for side in ("receiver", "transmitter")}
        most = MAX_SAMPLES // max(*sizes.values(), 32)
        if self.snapshots > most:
            raise ValueError(f"snapshots = {self.snapshots} is too many: the limit for these arrays is {most}")
        if self.transmitter.streams > sizes["transmitter"]:
            raise ValueError(f"transmitter.streams = {self.transmitter.streams} needs as many elements in its array")
        if self.channel.model == "geometric" and self.transmitter.streams > len(self.channel.path_powers_db):
            raise ValueError(f"transmitter.streams = {self.transmitter.streams} needs as many channel.path_powers_db")
        for table in ("outage", "interferer", "noise_burst", "fault"):
            for number, event in enumerate(getattr(self, table), 1):
                if event.start >= self.snapshots:
                    raise ValueError(f"{table} {number}: start = {event.start} is past the last snapshot")
        for side, size in sizes.items():
            faults = [fault for fault in self.fault if fault.side == side]
            named = [element for fault in faults for element in fault.elements or ()]
            if max(named, default=0) >= size:
                raise ValueError(f"fault: elements has {max(named)}, but those of the {side} are 0 to {size - 1}")
            if len(set(named)) + sum(fault.count for fault in faults if fault.elements is None) > size:
                raise ValueError(f"fault: count asks for more than the {size} elements of the {side}")
        return self

    def replace(self, **changes: Any) -> "Scenario":
        """Return a checked copy in which some top-level keys, or whole tables, differ."""
        return scenario_from(self.model_dump() | changes)


def scenario_from(tables: dict[str, Any]) -> Scenario:
    """Check nested dictionaries laid out as a scenario file, and raise a ValueError that names the first wrong key."""
    try:
        return Scenario.model_validate(tables)
    except ValidationError as errors:
        error = errors.errors()[0]
        place = "".join(f" {part + 1}" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
        if error["type"] == "value_error":
            message = str(error["ctx"]["error"])
        elif error["type"] == "missing":
            message = "this key is required"
        elif error["type"] == "list_type" and isinstance(error["input"], dict):
            message = f"write [[{place}]], with double brackets"
        elif error["type"] == "model_type":
            message = "must be a table"
        else:
            message = f"{error['msg'].removeprefix('Input ')}, got {error['input']!r:.60}"
        raise ValueError(f"{place}: {message}" if place else message) from None


def shipped_scenarios() -> dict[str, str]:
    """Return the text of each scenario that comes with the package, by name."""
    files = resources.files("noisespace.data").joinpath("scenarios").iterdir()
    return {file.name.removesuffix(".toml"): file.read_text("utf-8") for file in sorted(files, key=str)}


def load_scenario(source: str | PathLike[str] = "default") -> Scenario:
    """Read a TOML file, or else the shipped scenario of that name."""
    path, shipped = Path(source), shipped_scenarios()
    if not path.is_file() and str(source) in shipped:
        return scenario_from(tomllib.loads(shipped[str(source)]))
    if not path.exists():
        raise ValueError(f"{path}: no such file, nor one of the shipped scenarios ({', '.join(shipped)})")
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise ValueError(f"{path}: over 1 MiB, so not a scenario")
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
        if not tables:
            raise ValueError("the scenario is empty")
        return scenario_from(tables)
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text, which TOML requires: save it as UTF-8") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
