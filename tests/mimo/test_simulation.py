import numpy as np
import pytest
import xarray as xr

from noisespace import mimo
from noisespace.mimo.constellation import demodulate
from noisespace.mimo.geometry import element_gain_dbi
from noisespace.mimo.rays import draw_rays
from noisespace.mimo.scenario import Channel

CLEAN = mimo.load_scenario("four-paths").replace(fault=[], receiver={"array": 16, "pattern": "isotropic"})


def power(values):
    return float(np.mean(np.abs(np.asarray(values)) ** 2))


def cdl(letter):
    return draw_rays(Channel(model=f"CDL-{letter}", delay_spread_ns=100), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("letter", "n_rays", "delay_spread"),
    [("A", 460, 1.0001), ("B", 460, 1), ("C", 480, 1), ("D", 261, 0.9937), ("E", 281, 1)],
)
def test_cdl_delay_spread_matches_the_tables(letter, n_rays, delay_spread):
    rays = cdl(letter)

    assert len(rays.power) == n_rays
    assert np.cov(rays.delay_ns, aweights=rays.power, bias=True) ** 0.5 == pytest.approx(100 * delay_spread, abs=0.006)


@pytest.mark.parametrize(("letter", "ratio_db"), [("D", 8.98), ("E", 9.27)])
def test_cdl_line_of_sight_has_its_power_in_the_rays_and_in_the_signal(letter, ratio_db):
    rays = cdl(letter)
    run = mimo.simulate(CLEAN.replace(channel={"model": f"CDL-{letter}", "fading": "independent"}))
    waves = mimo.Geometry.grid(16).response(*rays.angles_deg[:2])
    expected = (rays.power * waves.T) @ waves.conj()
    signal = run["signal"].values

    assert 10 * np.log10(rays.power[0] / rays.power[1:].sum()) == pytest.approx(ratio_db, abs=0.005)
    assert np.linalg.norm(signal.T @ signal.conj() / len(signal) - expected) < 0.2 * np.linalg.norm(expected)


@pytest.mark.parametrize(("letter", "spreads_deg"), [("A", (11, 3, 5, 3)), ("B", (22, 7, 10, 3)), ("C", (15, 7, 2, 3))])
def test_cdl_clusters_have_the_angle_spreads_of_the_tables(letter, spreads_deg):
    rays = cdl(letter)

    np.testing.assert_allclose(rays.angles_deg[:, rays.path == 5].std(axis=1), spreads_deg, rtol=1e-4)


def test_element_pattern():
    np.testing.assert_allclose(element_gain_dbi([0, 32.5, 0, 180, 360], [0, 0, -32.5, 0, 0]), [8, 5, 5, -22, 8])


@pytest.mark.parametrize("streams", [1, 3])
def test_signal_and_noise_have_the_stated_powers_and_rank(streams):
    transmitter = {"array": "4x4", "streams": streams}
    scenario = CLEAN.replace(snr_db=7, transmitter=transmitter, channel={"speed_m_s": 0, "drift_deg": 0})
    runs = [mimo.simulate(scenario.replace(snapshots=256), seed=seed) for seed in range(20)]

    assert np.mean([power(run["signal"]) for run in runs]) == pytest.approx(1, abs=0.1)
    assert power(runs[0]["received"] - runs[0]["signal"]) == pytest.approx(10**-0.7, rel=0.05)
    assert np.linalg.matrix_rank(runs[0]["signal"].values, rtol=1e-5) == streams


def test_doppler_reaches_but_does_not_exceed_what_the_speed_gives():
    rays = draw_rays(Channel(model="CDL-B", speed_m_s=30), np.random.default_rng(0))

    assert np.abs(rays.doppler_rad).max() == pytest.approx(2 * np.pi * 30 / (3e8 / 28e9) / 120e3, rel=0.03)


def test_paths_drift_and_turn_back_at_the_limit():
    angles = draw_rays(Channel(drift_deg=1), np.random.default_rng(0)).angles_at(np.arange(5000))[0]

    assert 59 < np.abs(angles).max() <= 60
    assert np.abs(np.diff(angles, axis=0)).max() <= 1


def test_blockage_has_the_stated_dwell_times_and_loss():
    blockage = {"mean_clear": 60, "mean_blocked": 20, "loss_db": 20}
    channel = {"path_powers_db": [0]}
    run = mimo.simulate(CLEAN.replace(snapshots=40000, blockage=blockage, channel=channel))
    blocked = run["blocked"].values[:, 0]

    assert blocked.mean() == pytest.approx(0.25, abs=0.03)
    assert blocked.sum() / np.sum(np.diff(blocked.astype(int)) == 1) == pytest.approx(20, rel=0.15)
    assert power(run["signal"][blocked]) == pytest.approx(0.01, rel=0.1)


def test_events_act_where_and_as_strongly_as_stated():
    run = mimo.simulate(
        CLEAN.replace(
            outage=[{"length": 300}],
            interferer=[{"start": 100, "length": 200, "power_db": 10, "azimuth_deg": 30}],
            noise_burst=[{"start": 600, "power_db": 20}],
        )
    )
    signal, noise = run["signal"].values, (run["received"] - run["signal"]).values

    assert power(signal[:100]) < 1e-9
    assert power(signal[100:300]) == pytest.approx(10, rel=0.25)
    np.testing.assert_allclose(signal[150, 1:] / signal[150, :-1], 1j, atol=1e-3)
    assert power(noise[600:]) / power(noise[:600]) == pytest.approx(100, rel=0.1)


def test_each_fault_changes_only_its_own_samples():
    kinds = ("dead", "attenuated", "phase-shifted", "stuck", "offset", "noisy", "intermittent")
    faults = [{"kind": kind, "elements": [i], "start": 100, "length": 800} for i, kind in enumerate(kinds)]
    run, clean = mimo.simulate(CLEAN.replace(fault=faults)), mimo.simulate(CLEAN)
    faulty, received = run["faulty"].values, run["received"].values
    signal, change = run["signal"].values[100:900], (received - run["healthy"].values)[100:900]

    np.testing.assert_array_equal(received[~faulty], clean["received"].values[~faulty])
    gains = np.array([0, 10**-0.3, np.exp(0.25j * np.pi)])
    np.testing.assert_allclose(change[:, :3], (gains - 1) * signal[:, :3], atol=1e-5)
    assert len(set(received[100:900, 3])) == 1
    assert abs(change[:, 4].mean()) ** 2 == pytest.approx(0.398, rel=0.01)
    assert np.var(change[:, 5]) == pytest.approx(0.398, rel=0.15)
    assert 0.25 < faulty[100:900, 6].mean() < 0.75


def test_dead_transmit_elements_cost_array_gain_and_blame_no_receiver():
    fault = [{"kind": "dead", "side": "transmitter", "count": 4}]
    run = mimo.simulate(
        CLEAN.replace(snr_db=60, transmitter={"array": 8}, channel={"path_powers_db": [0]}, fault=fault)
    )

    assert power(run["received"]) / power(run["healthy"]) == pytest.approx(0.25, rel=0.01)
    assert not run["faulty"].any()


@pytest.mark.parametrize("streams", [1, 2])
def test_the_link_decodes_without_knowing_the_channel(streams):
    run = mimo.simulate(CLEAN.replace(snr_db=30, transmitter={"array": 16, "streams": streams}, channel={}))

    np.testing.assert_array_equal(demodulate(run["received"].values, streams), run["sent"])


def test_a_run_comes_back_from_its_file_and_from_its_scenario(tmp_path):
    run = mimo.simulate(seed=5)
    mimo.save_run(run, tmp_path / "run.nc")
    loaded = mimo.load_run(tmp_path / "run.nc")

    xr.testing.assert_identical(loaded, run)
    xr.testing.assert_identical(mimo.simulate(mimo.Scenario.model_validate_json(loaded.scenario)), run)


def test_a_newer_format_is_refused(tmp_path):
    mimo.save_run(mimo.simulate(CLEAN).assign_attrs(noisespace_format=2), tmp_path / "run.nc")

    with pytest.raises(ValueError, match="has format 2"):
        mimo.load_run(tmp_path / "run.nc")
