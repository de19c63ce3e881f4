"""From the names on the command line to a list of files, each with a name of its own for its outputs."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..gnss.rinex.compression import read_head, split_name, writable_name
from .console import say

LEDGER_FOLDER = ".noisespace"

_OBSERVATION_NAME = re.compile(r"\.(rnx|crx|obs|\d\d[od])$", re.IGNORECASE)
_RINEX_TYPE = re.compile(rb"(?m)^\s*[\d.]+ +(\S).*RINEX VERSION / TYPE")
_HEAD_BYTES = 1024


@dataclass(frozen=True)
class Input:
    """One file to work on.

    Attributes:
        label: As the user gave it.
        path: Absolute, so that it holds for other processes too.
        place: Where its outputs belong inside a folder. No other input of the run has the same.
    """

    label: str
    path: Path
    place: Path


def names_one_file(arguments: Sequence[str]) -> bool:
    return len(arguments) == 1 and not Path(arguments[0]).is_dir() and not _is_pattern(arguments[0])


def is_observation_name(name: str) -> bool:
    return bool(_OBSERVATION_NAME.search(split_name(name)[0]))


def planned_name(place: Path) -> str:
    """The name of an input's output, as far as can be told without reading it."""
    return writable_name(place.name)


def find_inputs(arguments: Sequence[str], output_folder: Path | None) -> list[Input]:
    """Expand folders and patterns. A name that leads to no file is kept, so that it is reported as a failure."""
    found: dict[Path, tuple[Path, Path]] = {}
    for argument in arguments:
        matches = [Path(argument)]
        if _is_pattern(argument):  # Not every shell expands them, and a long list may not fit a command line.
            matches = sorted(map(Path, glob.glob(argument, recursive=True)))  # noqa: PTH207
            if output_folder is not None:
                fresh = [match for match in matches if not match.resolve().is_relative_to(output_folder.resolve())]
                matches = fresh or matches
        files: list[tuple[Path, Path]] = []
        for match in matches:
            if match.is_dir():
                files += [(path, path.relative_to(match)) for path in _scan(match, output_folder)]
            else:
                files.append((match, Path(match.name)))
        for path, place in files or [(Path(argument), Path(Path(argument).resolve().name))]:
            found.setdefault(path.resolve(), (path, place))
    paths = [path.absolute() for path, _ in found.values()]
    places = _separate(paths, [place for _, place in found.values()])
    return [
        Input(str(given), path, place) for (given, _), path, place in zip(found.values(), paths, places, strict=True)
    ]


def _is_pattern(argument: str) -> bool:
    return glob.has_magic(argument) and not Path(argument).exists()


def _scan(folder: Path, output_folder: Path | None) -> Iterator[Path]:
    """The observation files in and below a folder, known by content or, where that is unreadable, by name."""
    n_others = 0
    outputs = output_folder and output_folder.resolve()

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if name[0] != "." and Path(parent, name).resolve() != outputs)
        for name in [name for name in folders if os.path.isdir(Path(parent, name, LEDGER_FOLDER))]:  # noqa: PTH112
            say(f"{Path(parent, name)}: passing over this folder, which holds the outputs of an earlier run")
            folders.remove(name)
        for path in (Path(parent, name) for name in sorted(names) if name[0] != "."):
            kind = _RINEX_TYPE.search(read_head(path, _HEAD_BYTES)[:_HEAD_BYTES]) if path.is_file() else None
            if kind[1].upper() == b"O" if kind else is_observation_name(path.name):
                yield path
            else:
                n_others += 1
    if n_others:
        say(f"{folder}: passing over {n_others} of its files, which are not RINEX observations")


def _separate(paths: list[Path], places: list[Path]) -> list[Path]:
    """Keep files of one name apart by the folders that they came from or, failing that, by a number."""

    def key(place: Path) -> str:  # Some file systems ignore case.
        return str(place.parent / planned_name(place)).casefold()

    namesakes = defaultdict(set)
    for path, place in zip(paths, places, strict=True):
        namesakes[key(place)].add(path.parent.resolve())
    roots = {name: os.path.commonpath(list(folders)) for name, folders in namesakes.items() if len(folders) > 1}
    separate: dict[str, Path] = {}
    for path, place in zip(paths, places, strict=True):
        if key(place) in roots:
            place = path.parent.resolve().relative_to(roots[key(place)]) / path.name
        unique, number = place, 1
        while key(unique) in separate:
            number += 1
            unique = place.parent / str(number) / place.name
        separate[key(unique)] = unique
    return list(separate.values())
