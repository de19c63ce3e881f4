import io

import georinex
import numpy as np
import pytest
import xarray as xr
from rinex_text import assert_same_observations, edits_everywhere, patched

from noisespace.gnss.dataset import edit_dataset, from_dataset, to_dataset
from noisespace.gnss.rinex import read
from noisespace.gnss.simulate import simulate
from noisespace.gnss.simulate_faults import add_gap
from noisespace.gnss.simulate_rinex import to_rinex

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::RuntimeWarning", "ignore::UserWarning")

OBSERVATIONS = add_gap(simulate("GE", n_epochs=6).observations, 2, 3)
RINEX = read(to_rinex(OBSERVATIONS))
NOT_FOR_GEORINEX = (
    *("hubu", "truncateA", "badtime", "blank3", "wrong_obs2", "test_input_rinex2_obs", "pure_"),  # Damaged or loose.
    *("KMS3", "observation_v4"),  # It refuses version 4.
    *("mixed211", "aiub", "inconsistent", "cycle-slip"),  # It takes slip records for observations.
    *("bbbb", "ice12720-scaled"),  # It ignores scale factors.
)


def by_georinex(text, **options):
    return georinex.load(io.StringIO(text.decode("ascii", "replace").replace("\r", "")), useindicators=True, **options)


def assert_same_values(ours, theirs):
    assert theirs.sizes["time"]
    ours = ours.sel(sv=theirs.sv).sel(time=theirs.time, method="nearest", tolerance=np.timedelta64(1, "ms"))
    for name, values in theirs.data_vars.items():
        if name[0] == "S" and name.endswith("ssi"):  # Of version 2, georinex leaves these empty.
            continue
        missing = 0 if len(name) <= 3 else -1
        found = ours[name].values if name in ours else np.nan
        np.testing.assert_array_equal(found, values.where(values != missing).values, name)


def first_epochs(rinex, n_epochs):
    """georinex takes a tenth of a second for an epoch of version 3."""
    records = rinex.index.records
    later = records.lines[records.epochs >= n_epochs]
    return (
        rinex.text[: rinex.text.rindex(b"\n>", 0, rinex.index.text.starts[later[0]]) + 1] if len(later) else rinex.text
    )


def test_georinex_reads_the_same_from_the_samples_and_from_our_output(shared):
    paths = [path for path in sorted((shared / "formats").glob("*/*")) if not path.name.startswith(NOT_FOR_GEORINEX)]
    assert len(paths) > 65
    for path in paths:
        rinex = read(path)
        rinex = read(first_epochs(rinex, 1)) if rinex.version >= 3 else rinex
        for text in (rinex.text, patched(rinex, 3, lost_lock=True)):
            assert_same_values(to_dataset(read(text)), by_georinex(text, fast=False))


def test_the_layout_is_georinexs_with_digits_for_every_band():
    ours, theirs = to_dataset(RINEX), by_georinex(RINEX.text)
    xr.testing.assert_equal(ours[list(theirs.data_vars)], theirs)
    assert set(ours.data_vars) - set(theirs.data_vars) == {"L5Qlli", "L7Qlli"}
    assert all(ours.attrs[name] == theirs.attrs[name] for name in ("version", "interval", "rinextype", "time_system"))


def test_a_dataset_gives_the_observations_of_its_file():
    dataset = to_dataset(RINEX)
    assert_same_observations(from_dataset(dataset), OBSERVATIONS)
    muddled = dataset.isel(time=[3, 0, 1, 2, 3, 4, 5], sv=slice(None, None, -1)).transpose("sv", "time")
    assert_same_observations(from_dataset(muddled), OBSERVATIONS)


@pytest.mark.parametrize("lost_lock", [True, False])
def test_edits_give_what_the_patched_file_holds(lost_lock):
    edits, wanted = edits_everywhere(OBSERVATIONS, -2.5, lost_lock), to_dataset(read(patched(RINEX, -2.5, lost_lock)))
    xr.testing.assert_equal(to_dataset(RINEX, edits), wanted)
    dataset = to_dataset(RINEX).transpose("sv", "time")
    xr.testing.assert_equal(edit_dataset(dataset, edits).transpose("time", "sv"), wanted)
    xr.testing.assert_equal(dataset.transpose("time", "sv"), to_dataset(RINEX))


def test_a_flag_is_kept_where_the_dataset_had_no_digits():
    dataset = to_dataset(RINEX)[["L5Q", "C5Q"]]
    edited = edit_dataset(dataset, edits_everywhere(from_dataset(dataset), 0, lost_lock=True))
    np.testing.assert_array_equal(edited.L5Qlli == 1, dataset.L5Q.notnull())
    assert "L5Qlli" not in dataset


@pytest.mark.parametrize(
    "spoil",
    [
        lambda ds: ds.isel(sv=0),
        lambda ds: ds[["L1Clli"]],
        lambda ds: ds.drop_vars("time"),
        lambda ds: ds.isel(sv=[0, 0]),
    ],
)
def test_another_kind_of_dataset_is_refused(spoil):
    with pytest.raises(ValueError, match="the Dataset"):
        from_dataset(spoil(to_dataset(RINEX)))
