"""The HTML pages of an antenna diagnosis and of an evaluation."""

from dataclasses import astuple
from typing import TYPE_CHECKING

from ...mimo.diagnosis import Diagnosis
from . import mimo_figures
from .page import render

if TYPE_CHECKING:
    from ...mimo.evaluation import Evaluation

_MOST_ROWS = 500
_MEANINGS = {
    "dead": "passes no signal",
    "attenuated": "passes the signal too weakly",
    "amplified": "passes the signal too strongly",
    "phase-shifted": "passes the signal with the wrong phase",
    "stuck": "repeats one value",
    "offset": "adds a constant",
    "noisy": "adds much more noise than the others",
    "intermittent": "fails and recovers by turns",
}


def diagnosis_page(diagnosis: Diagnosis, name: str) -> str:
    kinds = {fault.kind for fault in diagnosis.faults}
    return render(
        "mimo.html.jinja",
        name=name,
        diagnosis=diagnosis,
        figures=mimo_figures,
        faults=[astuple(fault) for fault in diagnosis.faults],
        outages=[(outage.snapshot, outage.end) for outage in diagnosis.outages[:_MOST_ROWS]],
        meanings={kind: meaning for kind, meaning in _MEANINGS.items() if kind in kinds},
    )


def evaluation_page(evaluation: "Evaluation", name: str) -> str:
    return render("mimo_evaluation.html.jinja", name=name, evaluation=evaluation, figures=mimo_figures)
