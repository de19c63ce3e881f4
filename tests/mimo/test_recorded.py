"""Real arrays, and stacks of covariances."""

import h5py
import numpy as np
import pytest
from scipy.io import loadmat

from noisespace import mimo
from noisespace.core.grassmann import standard_normal


def found(findings):
    return {finding.element: finding.kind for finding in findings}


@pytest.mark.parametrize(("name", "polarisation"), [("xx.HH", 0), ("partial_pol_test", 0), ("partial_pol_test", 1)])
def test_hera_antenna_81(shared, name, polarisation):
    with h5py.File(shared / f"arrays/hera/zen.2457698.40355.{name}.uvh5") as file:
        first, second, dates = (file["Header"][key][()] for key in ("ant_1_array", "ant_2_array", "time_array"))
        products = file["Data/visdata"][..., polarisation].reshape(len(dates), -1)
    antennas, (times, time) = np.union1d(first, second), np.unique(dates, return_inverse=True)
    row, column = np.searchsorted(antennas, [first, second])
    stack = np.zeros((len(times), products.shape[1], len(antennas), len(antennas)), complex)
    stack[time, :, column, row], stack[time, :, row, column] = products.conj(), products

    (finding,) = mimo.diagnose_covariances(stack)

    assert (antennas[finding.element], finding.kind) == (81, "dead")


def test_lofar_inputs_92_and_93(shared):
    matrix = np.fromfile(shared / "arrays/lofar/20170621_072634_sb350_xst.dat", "<c16").reshape(96, 96)

    assert found(mimo.diagnose_covariances(matrix)) == {92: "dead", 93: "dead"}


@pytest.fixture
def radar(shared):
    counts = np.load(shared / "arrays/openradar/doppler_example_1.npy").transpose(0, 2, 1).reshape(-1, 8)
    return (counts.real + 32768) % 65536 - 32768 + 1j * ((counts.imag + 32768) % 65536 - 32768)


@pytest.mark.parametrize("array", [None, 8])
def test_openradar_is_healthy_until_an_element_is_killed(radar, array):
    assert mimo.diagnose(radar, array).findings == []
    for element in range(8):
        snapshots, start = radar[:2048].copy(), 1000 * (element % 2)
        snapshots[start:, element] = (
            0.1 * radar.std() * standard_normal(np.random.default_rng(element), (2048 - start,))
        )

        assert found(mimo.diagnose(snapshots, array).findings) == {element: "dead"}


@pytest.mark.parametrize("name", ["CTF", "CTF2"])
def test_brno_channels_are_healthy(shared, name):
    assert not mimo.diagnose(loadmat(shared / f"arrays/brno60ghz/{name}.mat")["CTF_mat"].reshape(16, -1).T).faults


def covariances(snapshots):
    return snapshots.swapaxes(-1, -2) @ snapshots.conj()


@pytest.mark.parametrize("snr_db", [-3, 30])
def test_covariances_show_dead_and_noisy_elements(snr_db):
    faults = [{"kind": "dead", "elements": [3]}, {"kind": "noisy", "elements": [9], "power_db": 20 + snr_db}]
    run = mimo.simulate(mimo.load_scenario("four-paths").replace(fault=faults, snr_db=snr_db))
    stack = covariances(run["received"].values.reshape(4, -1, 64))
    stack[0, 1, 2] = np.nan

    assert found(mimo.diagnose_covariances(stack)) == {3: "dead", 9: "noisy"}


def test_covariances_of_noise_or_of_a_fading_channel_accuse_nobody():
    rng = np.random.default_rng(0)
    for strength in (0, 1, 30):
        for _ in range(20):
            signal = strength * standard_normal(rng, (500, 1)) * standard_normal(rng, (32,))
            assert not mimo.diagnose_covariances(covariances(signal + standard_normal(rng, (500, 32))))


def test_half_a_matrix_is_refused():
    with pytest.raises(ValueError, match="Hermitian"):
        mimo.diagnose_covariances(np.triu(np.ones((8, 8))))
