"""Every sample in the shared collection of formats, from end to end."""

import shutil
import subprocess

import hatanaka
import numpy as np
import pytest
from rinex_text import assert_only_phase_changed, patched

from noisespace import gnss
from noisespace.gnss.rinex import RinexError, default_name, pack, read

REFUSED = {
    "hubu00DEU_R_20230931500_01H_30S_MO.crx": "Hatanaka data is damaged .* line 1267",
    "truncateA_U_20190320000_15M_30S_MO.crx": "Hatanaka data is damaged .* truncated",
}
WARNED = {
    "badtime.10o": "line 5: no readable epoch line",
    "wrong_obs2_count.10o": "line 2: 6 observation types are announced, 7 listed",
    "test_input_rinex2_obs_RinexContData.06o": "line 166: no readable epoch line",
    "rovn0010.21o": "line 572: the file ends inside an epoch",
    "LAMA00POL_S_20261881407_04E_01S_MO.rnx": "line 86: no readable epoch line",
}
WITHOUT_PHASE = {"blank3.10o"}


@pytest.fixture(scope="module")
def samples(shared):
    paths = sorted((shared / "formats").glob("*/*"))
    assert {*REFUSED, *WARNED, *WITHOUT_PHASE} < {path.name for path in paths}
    return {path: read(path) for path in paths if path.name not in REFUSED}


@pytest.mark.parametrize("name", REFUSED)
def test_broken_samples_are_refused_with_their_cause(shared, name):
    with pytest.raises(RinexError, match=REFUSED[name]):
        read(next((shared / "formats").glob(f"*/{name}")))


def test_all_others_are_read_and_only_those_listed_warn(samples):
    assert {path.name for path, rinex in samples.items() if rinex.warnings} == set(WARNED)
    assert {path.name for path, rinex in samples.items() if not rinex.observations.tracks} == WITHOUT_PHASE
    for path, rinex in samples.items():
        assert rinex.text == hatanaka.decompress(path)
        assert path.name not in WARNED or rinex.warnings[0].startswith(WARNED[path.name])


def test_an_edit_to_every_phase_comes_back_and_touches_nothing_else(samples):
    for rinex in samples.values():
        output = patched(rinex, 12.5, lost_lock=True)
        assert_only_phase_changed(rinex.text, output)
        packed = b"".join(pack(rinex, [output], default_name(rinex)))
        for before, after in zip(rinex.observations.tracks, read(packed).observations.tracks, strict=True):
            np.testing.assert_allclose(after.phase_cycles, before.phase_cycles + 12.5, rtol=0, atol=1e-5)
            np.testing.assert_array_equal(after.lli, before.lli | np.isfinite(before.phase_cycles))
            np.testing.assert_array_equal(after.code_m, before.code_m)


@pytest.fixture(scope="module")
def outputs(samples):
    return {path: b"".join(gnss.repair(path).pieces()) for path in samples}


def test_repair_changes_only_the_allowed_bytes(samples, outputs):
    for path, output in outputs.items():
        assert_only_phase_changed(samples[path].text, output)


@pytest.mark.skipif(not shutil.which("convbin"), reason="RTKLIB is not installed")
def test_rtklib_reads_as_much_of_the_output_as_of_the_input(samples, outputs, tmp_path):
    def n_lines(text):
        source, copy = tmp_path / "in.obs", tmp_path / "out.obs"
        source.write_bytes(text)
        copy.unlink(missing_ok=True)
        subprocess.run(["convbin", "-r", "rinex", "-v", "3.04", "-f", "6", "-o", copy, source], capture_output=True)
        return copy.read_bytes().partition(b"END OF HEADER")[2].count(b"\n") if copy.exists() else 0

    counts = {path.name: n_lines(rinex.text) for path, rinex in samples.items()}
    assert {path.name: n_lines(output) for path, output in outputs.items()} == counts
    assert sum(map(bool, counts.values())) > 70
