"""The work of ``noisespace mimo evaluate``."""

import sys
from pathlib import Path

from ..mimo.evaluation import Detection, Quality, evaluate
from ..mimo.scenario import load_scenario
from .console import announcing_compilation, progress_bar, say
from .report.page import check_page, save_page
from .tables import Format, write_table


def run(
    source: str, trials: int, snr_db: list[float], seed: int | None, report: Path | None, format: Format, *, force: bool
) -> None:
    scenario = load_scenario(source)
    scenario = scenario if seed is None else scenario.replace(seed=seed)
    if report:
        check_page(report, inputs=[Path(source)], force=force)
    with announcing_compilation(), progress_bar("Evaluating") as advance:
        evaluation = evaluate(scenario, trials=trials, snr_db=snr_db, progress=advance)
    if report:
        from .report.mimo import evaluation_page

        save_page(report, evaluation_page(evaluation, Path(source).name))
    if format is Format.TABLE:
        write_table(sys.stdout, Detection._fields, evaluation.detection, format)
        print()
        write_table(sys.stdout, Quality._fields, evaluation.quality, format)
    else:
        rows = [
            (row[0], row[1], measure, value)
            for fields, table in ((Detection._fields, evaluation.detection), (Quality._fields, evaluation.quality))
            for row in table
            for measure, value in zip(fields[2:], row[2:], strict=True)
        ]
        write_table(sys.stdout, ("snr_db", "subject", "measure", "value"), rows, format)
    say(f"{trials} runs at each SNR. The other detectors' thresholds were set on the same runs without their faults.")
