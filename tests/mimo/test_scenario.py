import re

import pytest

from noisespace import mimo
from noisespace.mimo.scenario import shipped_scenarios


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("snr = 3", "unknown key 'snr': did you mean 'snr_db'?"),
        ("[receiver]\ncolour = 1", "receiver: unknown key 'colour'"),
        ("snapshots = 0", "snapshots: should be greater than or equal to 1, got 0"),
        ("snapshots = 10_000_000_000", "snapshots = 10000000000 is too many"),
        ("snr_db = nan", "snr_db: should be a finite number"),
        ("snr_db = true", "snr_db: should be a valid number"),
        ("snr_db = 1,5", "line 1"),
        ('[receiver]\narray = "8 by 8"', "receiver.array: an array is a count"),
        ("[receiver]\narray = 100000", "1 to 4096 elements"),
        ("[transmitter]\nstreams = 2", "transmitter.streams = 2"),
        ('[channel]\nmodel = "CDL-F"', "channel.model: should be 'geometric', 'CDL-A'"),
        ('[channel]\nmodel = "CDL-A"\ndrift_deg = 1', "drift_deg is for the geometric model"),
        ('[fault]\nkind = "dead"', "write [[fault]]"),
        ("[[fault]]\nstart = 1", "fault 1.kind: this key is required"),
        ('[[fault]]\nkind = "dead"\nelements = [64]', "elements has 64, but those of the receiver are 0 to 63"),
        ('[[fault]]\nkind = "dead"\ncount = 65', "more than the 64 elements"),
        ('[[fault]]\nkind = "dead"\nphase_deg = 5', "phase_deg is for the kind phase-shifted"),
        ("[[outage]]\n[[outage]]\nstart = 5000", "outage 2: start = 5000"),
        ("# nothing", "empty"),
    ],
)
def test_a_wrong_scenario_names_the_cause(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)

    with pytest.raises(ValueError, match=r"s\.toml: .*" + re.escape(message)):
        mimo.load_scenario(tmp_path / "s.toml")


@pytest.mark.parametrize("name", shipped_scenarios())
def test_a_shipped_scenario_reads_the_same_as_windows_saves_it(tmp_path, name):
    (tmp_path / "s.toml").write_text(shipped_scenarios()[name], "utf-8-sig", newline="\r\n")

    assert mimo.load_scenario(tmp_path / "s.toml") == mimo.load_scenario(name)
