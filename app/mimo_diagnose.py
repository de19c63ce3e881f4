"""The work of ``noisespace mimo diagnose``: from options and files to a table, corrected snapshots and a report."""

import math
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import typer

from ..core import trackers
from ..core.rank import estimate_rank
from ..core.subspace import Model
from ..gnss.files import check_output, replacing
from ..mimo.arrayfiles import read_calibration, read_positions
from ..mimo.diagnosis import diagnose
from ..mimo.findings import COLUMNS
from ..mimo.freesubspace import WINDOW, FreeSubspace
from ..mimo.geometry import Geometry
from ..mimo.monitor import Corrected
from ..mimo.output import Writer, netcdf_writer, npy_writer
from ..mimo.recordings import Recording, open_recording
from ..mimo.runs import holds
from .console import announcing_compilation, progress_bar, say
from .mimo import ModelName
from .tables import Format, write_table


def array_option(array: str | None, spacing: float | None, wavelength: float | None) -> Geometry | None:
    for name, value in (("--spacing", spacing), ("--wavelength", wavelength)):
        if value is not None and (array is None or not 0 < value < math.inf):
            raise typer.BadParameter("needs --array, and a positive number", param_hint=name)
    if array is None:
        return None
    if Path(array).is_file():
        if spacing:
            raise typer.BadParameter("a file of positions has its own spacing", param_hint="--spacing")
        return Geometry(read_positions(Path(array)) / (wavelength or 1))
    if wavelength and not spacing:
        raise typer.BadParameter("needs --spacing or a file of positions", param_hint="--wavelength")
    try:
        return Geometry.grid(array, (spacing or 0.5) / (wavelength or 1))
    except ValueError as error:
        raise typer.BadParameter(f"{error}; nor is it a file of positions", param_hint="--array") from None


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def open_input(
    file: Path, variable: str | None, transpose: bool | None, geometry: Geometry | None, calibration: Path | None
) -> Recording:
    """Open the snapshots, with the array that the options or else the file describe."""
    with _naming(file):
        recording = open_recording(file, variable).oriented(geometry.n_elements if geometry else None, transpose)
    geometry = geometry or recording.geometry
    if calibration:
        if geometry is None:
            raise typer.BadParameter("needs --array: a free subspace has no use for one", param_hint="--calibration")
        geometry = Geometry(geometry.positions, read_calibration(calibration))
    with _naming(file):
        return replace(recording, geometry=geometry)


class Outputs:
    """The files to write, checked before any work is done."""

    def __init__(self, corrected: Path | None, report: Path | None, inputs: list[Path], *, force: bool) -> None:
        self.corrected, self.report = corrected, report
        self.mask = corrected.with_suffix(".filled.npy") if corrected and corrected.suffix.lower() == ".npy" else None
        if corrected and (mask := self.mask):
            for path in (corrected, mask):
                check_output(path, inputs=inputs, force=force, ours=lambda _: corrected.exists() and mask.exists())
        elif corrected:
            check_output(corrected, inputs=inputs, force=force, ours=lambda path: holds(path, "corrected"))
        if report:
            from .report.page import check_page

            check_page(report, inputs=inputs, force=force)

    def writer(self, stack: ExitStack, recording: Recording) -> Writer | None:
        if self.corrected is None:
            return None
        dtype = np.result_type(recording.read(slice(0, 1), slice(0, 1)), np.complex64)
        path = stack.enter_context(replacing(self.corrected))
        if self.mask:
            return stack.enter_context(
                npy_writer(path, stack.enter_context(replacing(self.mask)), recording.shape, dtype)
            )
        return stack.enter_context(netcdf_writer(path, recording.shape, dtype, recording.geometry))


def _model(name: ModelName, rank: int | None, recording: Recording) -> Model | None:
    n_elements = recording.shape[1]
    if name in (ModelName.AUTO, ModelName.FREE):
        return FreeSubspace(n_elements) if name is ModelName.FREE else None
    if rank is None:
        rank = max(estimate_rank(np.nan_to_num(next(recording.pieces())[:WINDOW], posinf=0, neginf=0)), 1)
        say(f"The tracker has rank {rank}.")
    return trackers.TrackerModel(getattr(trackers, name.title().replace("-", ""))(n_elements, rank))


def run(file: Path, recording: Recording, model: ModelName, rank: int | None, outputs: Outputs, format: Format) -> None:
    with _naming(file), announcing_compilation(), progress_bar("Diagnosing") as advance, ExitStack() as stack:
        write, n_done, n_filled = outputs.writer(stack, recording), 0, 0

        def sink(piece: Corrected) -> None:
            nonlocal n_done, n_filled
            n_done, n_filled = n_done + len(piece.snapshots), n_filled + int(piece.filled.sum())
            if write and len(piece.snapshots):
                write(piece)
            advance(n_done / recording.shape[0])

        diagnosis = diagnose(recording, model=_model(model, rank, recording), sink=sink)
    if outputs.report:
        from .report.mimo import diagnosis_page
        from .report.page import save_page

        save_page(outputs.report, diagnosis_page(diagnosis, file.name))
    write_table(sys.stdout, COLUMNS, [astuple(finding) for finding in diagnosis.findings], format)
    for line in (diagnosis.verdict, *diagnosis.notes):
        say(line)
    if outputs.corrected:
        where = f"{outputs.mask} marks" if outputs.mask else "its variable 'filled' marks"
        say(f"Wrote {outputs.corrected}: {where} the {n_filled} samples that were filled in.")
