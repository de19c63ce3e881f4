"""Open a report in headless Chromium, with no network."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Page:
    dom: str  # As the browser parsed it.
    screenshot: Path
    messages: list[str]  # From its console, where a blocked script or a failed load shows.


def open_page(path, *, width=1100, height=4000):
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    screenshot = path.with_suffix(".png")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        options = [
            "--headless",
            "--no-sandbox",  # It cannot start its sandbox as root.
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--enable-logging=stderr",
            f"--user-data-dir={profile}",
            f"--window-size={width},{height}",
            f"--screenshot={screenshot}",
            "--dump-dom",
        ]
        done = subprocess.run(
            [chromium, *options, path.resolve().as_uri()], capture_output=True, text=True, timeout=120, check=True
        )
    return Page(done.stdout, screenshot, [line for line in done.stderr.splitlines() if ":CONSOLE" in line])
