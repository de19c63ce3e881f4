"""Every Python block and every ``noisespace`` command of the manual runs, page by page and in order."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def commands(block):
    """The lines that call noisespace, less an install in front of the call."""
    lines = (re.sub(r"^pip .*?&& ", "", line) for line in block.replace("\\\n", " ").splitlines())
    return [line for line in lines if re.search(r"(^|\| )noisespace ", line)]


@each_page
def test_snippets_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        if block[1] == "python":
            padding = "\n" * text.count("\n", 0, block.start(2))  # So that a traceback names the line of the page.
            exec(compile(padding + block[2], page, "exec"), names)
        for command in commands(block[2]) if block[1] == "sh" else []:
            done = subprocess.run(
                ["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True, check=False
            )
            assert done.returncode == 0, f"{command}\n{done.stderr}"


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    assert [target for target in targets if not (page.parent / unquote(target)).exists()] == []


def test_an_install_in_front_of_a_command_does_not_hide_it():
    block = (
        'pip install . && noisespace repair a \\\n -o b\npip install ".[dev]" && pytest\ncat a | noisespace detect -'
    )
    assert commands(block) == ["noisespace repair a   -o b", "cat a | noisespace detect -"]
