"""The ``noisespace mimo`` commands."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from .console import exit_on_error, say
from .tables import Format, write_table

commands = typer.Typer(
    help="Simulate antenna-array links, and find failed elements.", no_args_is_help=True, rich_markup_mode=None
)

_SIGMF_PAIR = (".sigmf-meta", ".sigmf-data")  # Either name stands for both files.


class ModelName(StrEnum):
    AUTO = "auto"
    FREE = "free"
    PAST = "past"
    FAPI = "fapi"
    GRAD = "grad"
    GROUSE = "grouse"
    WEIGHTED_GROUSE = "weighted-grouse"
    DPM = "dpm"
    NOISE_DPM = "noise-dpm"
    APST = "apst"


ScenarioArgument = Annotated[str, typer.Argument(help="A TOML file, or the name of a shipped scenario.")]
SeedOption = Annotated[int | None, typer.Option(min=0, help="Replaces the scenario's seed.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How the results are printed.")]
ReportOption = Annotated[Path | None, typer.Option(help="Write a self-contained HTML page with figures.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace a file that is not an earlier output.")]


@commands.command()
def scenarios(name: Annotated[str | None, typer.Argument(help="Print this one, to copy and edit.")] = None) -> None:
    """List the shipped scenarios, or print one."""
    from ..mimo.scenario import shipped_scenarios

    shipped = shipped_scenarios()
    if name is not None and name not in shipped:
        raise typer.BadParameter(f"the shipped scenarios are {', '.join(shipped)}")
    with exit_on_error():
        if name is None:
            rows = [(key, text.splitlines()[0].lstrip("# ")) for key, text in shipped.items()]
            write_table(sys.stdout, ("scenario", "about"), rows, Format.TABLE)
        else:
            sys.stdout.write(shipped[name])


@commands.command()
def simulate(
    scenario: ScenarioArgument = "default",
    output: Annotated[Path, typer.Option("--output", "-o", help="The netCDF file to write.")] = Path("run.nc"),
    seed: SeedOption = None,
    format: FormatOption = Format.TABLE,
    force: ForceOption = False,
) -> None:
    """Simulate a link, save the run with its truth, and print its faults and outages."""
    if output.suffix.lower() != ".nc":
        raise typer.BadParameter("the name must end in .nc", param_hint="--output")
    with exit_on_error():
        from ..gnss.files import check_output, replacing
        from ..mimo.runs import holds, save_run
        from ..mimo.scenario import load_scenario
        from ..mimo.simulation import simulate

        settings = load_scenario(scenario)
        check_output(output, inputs=[Path(scenario)], force=force, ours=lambda path: holds(path, "signal"))
        run = simulate(settings, seed=seed)
        with replacing(output) as temporary:
            save_run(run, temporary)
        columns = (run[f"fault_{name}"].values.tolist() for name in ("element", "kind", "start", "stop", "side"))
        rows = [*zip(*columns, strict=True)]
        rows += [(None, "outage", *outage.span.indices(settings.snapshots)[:2], None) for outage in settings.outage]
        write_table(
            sys.stdout, ("element", "kind", "snapshot", "end", "side"), sorted(rows, key=lambda row: row[2]), format
        )
        say(f"Wrote {output}: {settings.snapshots} snapshots of {run.sizes['element']} elements.")


@commands.command()
def diagnose(
    file: Annotated[Path, typer.Argument(help="Complex snapshots: a run (.nc), .npy, .mat or SigMF.")],
    array: Annotated[
        str | None, typer.Option(help="64, 8x8 (rows x columns), or a file of positions. Default: a run's own.")
    ] = None,
    spacing: Annotated[float | None, typer.Option(help="Between elements, in wavelengths. Default: 0.5.")] = None,
    wavelength: Annotated[
        float | None, typer.Option(help="The wavelength, if the spacing or positions are in another unit.")
    ] = None,
    calibration: Annotated[Path | None, typer.Option(help="A file with each element's known complex gain.")] = None,
    model: Annotated[
        ModelName,
        typer.Option(help="auto is plane waves for a known array, else a free subspace. The rest are trackers."),
    ] = ModelName.AUTO,
    rank: Annotated[
        int | None, typer.Option(min=1, help="A tracker's rank. Default: from the first snapshots.")
    ] = None,
    variable: Annotated[str | None, typer.Option(help="Which variable of a .mat or netCDF file to read.")] = None,
    transpose: Annotated[bool | None, typer.Option(help="Whether each row of the file is an element.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the corrected snapshots, as .nc or .npy.")
    ] = None,
    report: ReportOption = None,
    format: FormatOption = Format.TABLE,
    force: ForceOption = False,
) -> None:
    """Find faulty elements and outages of a fully digital receive array, from its snapshots alone."""
    if output and output.suffix.lower() not in (".nc", ".npy"):
        raise typer.BadParameter("the name must end in .nc or .npy", param_hint="--output")
    if output and report and output.resolve() == report.resolve():
        raise typer.BadParameter("the report needs a name of its own", param_hint="--report")
    if rank and model in (ModelName.AUTO, ModelName.FREE):
        raise typer.BadParameter("only a tracker takes a rank: choose one with --model", param_hint="--rank")
    with exit_on_error():
        from . import mimo_diagnose

        geometry = mimo_diagnose.array_option(array, spacing, wavelength)
        inputs = [file, *(Path(name) for name in (array, calibration) if name)]
        if file.suffix in _SIGMF_PAIR:
            inputs += [file.with_suffix(suffix) for suffix in _SIGMF_PAIR]
        outputs = mimo_diagnose.Outputs(output, report, inputs, force=force)
        recording = mimo_diagnose.open_input(file, variable, transpose, geometry, calibration)
        mimo_diagnose.run(file, recording, model, rank, outputs, format)


@commands.command()
def evaluate(
    scenario: ScenarioArgument = "default",
    trials: Annotated[int, typer.Option(min=1, help="Runs at each SNR.")] = 50,
    snr: Annotated[list[float] | None, typer.Option(help="An SNR in dB. Repeat it for a sweep.")] = None,
    seed: SeedOption = None,
    report: ReportOption = None,
    format: FormatOption = Format.TABLE,
    force: ForceOption = False,
) -> None:
    """Run a scenario many times, and compare detectors, and the healthy, faulty and corrected arrays."""
    with exit_on_error():
        from . import mimo_evaluate

        mimo_evaluate.run(scenario, trials, snr or [], seed, report, format, force=force)
