"""Many files, in one process, in several, and on a cluster."""

import csv
import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from repairs import COMMAND, marks, messages, observed, recording, run, save, save_parts, spawn, unmarked_steps

from noisespace.app.batch import Batch
from noisespace.app.workers import Work, Workers, affordable_processes
from noisespace.gnss.splicing import join

PATIENCE_S = 120


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def statuses(*arguments):
    run("repair", *arguments, "--jobs", 1, "--summary", "summary.csv")
    with Path("summary.csv").open() as file:
        return [row["status"] for row in csv.DictReader(file)]


def outputs(folder="repaired"):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and ".noisespace" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(files)}


def stations(*names):
    return [save(name, recording()[1], marker=f"S{number}") for number, name in enumerate(names)]


def test_folders_are_searched_for_observations_under_any_name():
    stations("a.rnx", "deep/er/b.dat", ".hidden/c.rnx")
    Path("notes.txt").write_text("notes")
    Path("nav.rnx").write_text("     3.04           N: GNSS NAV DATA    M: MIXED            RINEX VERSION / TYPE\n")
    for _ in range(2):  # The outputs lie inside the folder, and must not become inputs.
        done = run("repair", ".", "-j", 1)
        assert (done.exit_code, list(outputs())) == (0, ["a.rnx", "deep/er/b.dat"])
        assert "passing over 2" in done.stderr


def test_patterns_are_expanded_and_a_file_counts_once():
    stations("in/a.rnx", "in/deep/b.rnx", "in/c.obs")
    assert statuses("in/**/*.rnx", "in/a.rnx") == ["done", "done"]
    assert list(outputs()) == ["a.rnx", "b.rnx"]


def test_a_bad_file_does_not_stop_the_others():
    stations("in/a.rnx", "in/c.rnx", "in/d.rnx")
    Path("in/b.rnx").write_text("<html>")
    Path("empty").mkdir()
    Path("repaired").mkdir()
    Path("repaired/d.rnx").write_text("precious")
    done = run("repair", "in", "empty", "none*.rnx", "-j", 1, "--events", "events.json")
    assert (done.exit_code, done.stderr.count("error: ")) == (1, 4)
    assert done.stdout.splitlines()[-1] == "6 files: 2 done, 0 skipped, 4 failed"
    assert (list(outputs()), outputs()["d.rnx"]) == (["a.rnx", "c.rnx", "d.rnx"], b"precious")
    assert {event["file"] for event in json.loads(Path("events.json").read_text())} == {"in/a.rnx", "in/c.rnx"}


def test_a_rerun_skips_only_what_is_finished_and_unchanged():
    a, b, c = stations("a.rnx", "b.rnx", "c.rnx")
    assert statuses(a, b, c) == ["done"] * 3
    assert statuses(a, b, c) == ["skipped"] * 3
    save(a, recording()[0])
    Path("repaired/b.rnx").unlink()
    assert statuses(a, b, c) == ["done", "done", "skipped"]
    assert statuses(a, b, c, "--force") == ["done"] * 3
    assert statuses(a, b, c, "--flag-only") == ["done"] * 3


def test_skipped_files_still_give_their_events():
    files = stations("a.rnx", "b.rnx")
    assert statuses(*files) == statuses(*files, "--events", "first.csv") == ["done"] * 2
    assert statuses(*files, "--events", "second.csv") == ["skipped"] * 2
    assert (
        Path("first.csv").read_text()
        == Path("second.csv").read_text()
        == run("detect", *files, "-j", 1, "--format", "csv").stdout
    )


def test_inputs_with_one_name_never_overwrite_each_other():
    first, second, third = stations("x/day1/site.rnx", "x/day2/site.rnx", "other.rnx")
    Path("other.rnx.gz").write_bytes(gzip.compress(first.read_bytes()))
    with zipfile.ZipFile("other.rnx.zip", "w") as archive:
        archive.write(third)
    assert statuses(first, second, "other.rnx.gz", "other.rnx.zip") == ["done"] * 4
    assert list(outputs()) == ["2/other.rnx.gz", "day1/site.rnx", "day2/site.rnx", "other.rnx.gz"]


def test_nor_do_they_in_separate_runs():
    first, second = stations("day1/site.rnx", "day2/site.rnx")
    run("repair", first)
    earlier = outputs()
    assert "holds the repair of" in run("repair", second).stderr
    assert outputs() == earlier


def repaired_whole(paths):
    return join([observed(Path("repaired", path.name)) for path in paths])


def test_a_growing_recording_redoes_only_its_end():
    clean, slipped, _ = recording(600, "G")
    paths = save_parts("in", slipped, 120)
    assert statuses(*paths[:4]) == ["done"] * 4
    assert statuses(*paths) == ["skipped"] * 3 + ["done"] * 2
    assert unmarked_steps(repaired_whole(paths), clean) == []
    assert marks(repaired_whole(paths)) == {599}
    run("repair", *paths, "-j", 1, "-o", "afresh")
    assert outputs() == outputs("afresh")


def test_a_changed_correction_reaches_all_later_files():
    clean, slipped, _ = recording(600, "G")
    paths = save_parts("in", slipped, 100)
    statuses(*paths)
    shutil.copy(save_parts("clean", clean, 100)[1], paths[1])  # Its slip moves on to the start of the next file.
    statuses(*paths)
    run("repair", *paths, "-j", 1, "-o", "afresh")
    assert outputs() == outputs("afresh")


def test_stretches_of_a_long_recording_run_in_parallel_to_the_same_bytes(monkeypatch):
    save_parts("in", recording(600, "G")[1], 50)
    run("repair", "in", "-j", 1, "-o", "in_order")
    monkeypatch.setattr("noisespace.app.batch._LEAST_STRETCH_S", 3600)
    queued, start = [], Batch._job
    monkeypatch.setattr(Batch, "_job", lambda batch, rest: queued.append(rest.first) or start(batch, rest))
    assert "12 done" in run("repair", "in", "-j", 3, "--force").stdout
    assert queued[:4] == [0, 4, 8, 4]
    assert outputs() == outputs("in_order")


def test_a_file_that_kills_its_process_does_not_stop_the_others():
    def work(number):
        return Work(os._exit if number == 2 else abs, (number,), partial(results.__setitem__, number))

    results = {}
    with Workers(2, None) as workers:
        workers.waiting.extend(map(work, range(8)))
        workers.finish()
    assert "killed" in str(results.pop(2))
    assert results == {number: number for number in (0, 1, 3, 4, 5, 6, 7)}


def test_files_that_have_left_the_folder_still_join_the_rest():
    clean, slipped, _ = recording(600, "G")
    paths = save_parts("in", slipped, 130)
    statuses(*paths[:4])
    assert statuses(*paths[1:]) == ["skipped"] * 2 + ["done"] * 2
    assert (unmarked_steps(repaired_whole(paths), clean), marks(repaired_whole(paths))) == ([], {599})
    for status in ("done", "skipped"):  # Done anew without the first file, the second must flag where they meet.
        assert statuses(*paths[1:], "--max-gap", 200) == [status] * 4
        assert (unmarked_steps(repaired_whole(paths), clean), marks(repaired_whole(paths))) == ([], {130, 599})


def test_a_file_is_not_redone_alone_while_its_corrections_run_on_into_another():
    first, second = save_parts("in", recording()[1], 30)
    statuses(first, second)
    together = outputs()
    assert "Skipped" in run("repair", first).stdout
    assert "run on into repaired/SIMU001.rnx" in run("repair", first, "--flag-only").stderr
    assert outputs() == together
    Path("repaired", second.name).unlink()
    assert "Wrote" in run("repair", first).stdout
    assert marks(observed(Path("repaired", first.name))) == {29}


def test_a_recording_hands_back_before_a_file_that_cannot_be_written(monkeypatch):
    from noisespace.gnss.result import Repair

    def write(result, path, force, write=Repair.write):
        if path.name == paths[1].name:
            raise OSError("the disk failed")
        return write(result, path, force=force)

    clean, slipped, _ = recording()
    paths = save_parts("in", slipped, 20)
    monkeypatch.setattr(Repair, "write", write)
    assert statuses(*paths) == ["done", "failed", "done"]
    whole = join([observed("repaired/SIMU000.rnx"), observed(paths[1]), observed("repaired/SIMU002.rnx")])
    assert [epoch for *_, epoch in unmarked_steps(whole, clean)] == [24, 36]  # The slips of the file that failed.


def test_the_default_number_of_processes_heeds_the_memory(monkeypatch):
    files = stations("a.rnx", "b.rnx")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    for available, n_processes in ((1e11, 8), (1e9, 3), (1e6, 1)):
        monkeypatch.setattr(psutil, "virtual_memory", lambda free=available: SimpleNamespace(available=free))
        assert affordable_processes(files) == n_processes


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """A folder of 200 files, some of them consecutive, and their outputs from one process."""
    folder = tmp_path_factory.mktemp("network")
    for number in range(178):
        save(folder / f"in/{number:03}.rnx", recording(20, "G", seed=number % 8)[1], marker=f"S{number}")
    save_parts(folder / "in", recording(220, "G")[1], 10)
    assert run("repair", folder / "in", "-j", 1, "-o", folder / "out").exit_code == 0
    assert len(outputs(folder / "out")) == 200
    return folder / "in", outputs(folder / "out")


@pytest.fixture
def start():
    """Starts processes that end with the test."""
    with ExitStack() as stack:

        def start(*command):
            process = stack.enter_context(
                subprocess.Popen(
                    list(map(str, command)),
                    stdout=subprocess.DEVNULL,
                    stderr=stack.enter_context(Path("log").open("a")),
                    start_new_session=True,
                )
            )
            stack.callback(process.kill)
            return process

        yield start


def wait_until(condition):
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline_s, Path("log").read_text()
        time.sleep(0.005)


def under_way(count=10):
    return len(list(Path("repaired").glob("*.rnx"))) >= count


def pool_of(process):
    return [
        child
        for child in psutil.Process(process.pid).children(recursive=True)
        if child.num_threads() > 1 and not child.children()
    ]


def test_two_processes_give_the_same_bytes_even_if_one_is_killed(network, start):
    batch = start(*COMMAND, "repair", network[0], "--jobs", 2)
    wait_until(under_way)
    pool_of(batch)[0].kill()
    assert batch.wait(PATIENCE_S) == 0
    assert outputs() == network[1]


def test_ctrl_c_ends_a_batch_cleanly_and_a_rerun_finishes_it(network, start):
    batch = start(*COMMAND, "repair", network[0], "--jobs", 2)
    wait_until(lambda: under_way(30))
    workers = pool_of(batch)
    os.killpg(batch.pid, signal.SIGINT)
    assert (batch.wait(PATIENCE_S), messages(Path("log").read_text())) == (130, ["interrupted"])
    assert not any(worker.is_running() for worker in workers)
    assert outputs().items() < network[1].items()
    done = spawn("repair", network[0], "--jobs", 2)
    assert (done.returncode, b" 0 skipped" in done.stdout) == (0, False)
    assert outputs() == network[1]


def test_a_cluster_gives_the_same_bytes_even_if_a_worker_is_killed(network, start, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    start(
        sys.executable,
        "-m",
        "distributed.cli.dask_scheduler",
        *loopback,
        "--port",
        0,
        "--scheduler-file",
        "cluster.json",
    )
    wait_until(lambda: Path("cluster.json").exists() and Path("cluster.json").read_text().rstrip().endswith("}"))
    address = json.loads(Path("cluster.json").read_text())["address"]
    worker = [sys.executable, "-m", "distributed.cli.dask_worker", address, *loopback, "--nthreads", 1, "--no-nanny"]
    workers = [start(*worker, "--local-directory", "scratch") for _ in range(2)]
    wait_until(lambda: Path("log").read_text().count("Registered to") == 2)

    batch = start(*COMMAND, "repair", network[0], "--scheduler", address)
    wait_until(lambda: under_way(40))
    workers[0].kill()
    assert not under_way(200)
    assert batch.wait(PATIENCE_S) == 0
    assert outputs() == network[1]


def test_a_lone_repair_does_not_silently_replace_part_of_a_recording():
    paths = save_parts("in", recording()[1], 20)
    statuses("in")
    before = outputs()
    refused = run("repair", paths[1], "-o", Path("repaired", paths[1].name))
    assert (refused.exit_code, outputs()) == (1, before)
    assert "as one with its neighbours" in refused.stderr

    forced = run("repair", paths[1], "--force")
    assert forced.exit_code == 0
    assert f"{paths[2].name} now follows it with unmarked steps" in forced.stderr
    assert statuses("in")[1] == "done"
    assert outputs() == before
    assert "unmarked" not in run("repair", "in", "--force", "-j", 1).stderr


def test_a_part_of_a_recording_that_went_bad_is_told_its_own_fault():
    paths = save_parts("in", recording()[1], 20)
    statuses("in")
    paths[1].write_text("<html>")
    assert "HTML" in run("repair", "in", "-j", 1).stderr


def test_outputs_of_an_earlier_run_are_inputs_only_when_asked_for():
    save_parts(".", recording()[1], 30)
    first = run("detect", ".", "-j", 1).stdout
    statuses(".")
    again = run("detect", ".", "-j", 1)
    assert again.stdout == first  # The outputs overlap their inputs, and would keep those from being joined.
    assert "repaired: passing over this folder" in again.stderr
    assert statuses("repaired", "-o", "again") == ["done"] * 2
