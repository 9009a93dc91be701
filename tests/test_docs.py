"""The commands and the Python shown in the README and the manual run, and print what the pages say.

A ```console block holds `$ ` lines, each followed by its output; `...` stands for any lines, or any text within a
line. A ```python block runs as it is. A block is saved as a file for the later ones if its first line is
`# NAME.yaml` or `# NAME.sh`, or if the line before it ends in `NAME.ext`:
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?ms)(?:`([\w-]+\.\w+)`:\n+)?^```(\w*)\n(.*?)^```$")
ROUNDING = re.compile(r"\b\d(\.\d+)?e-1\d\b")  # bounds this small differ between processors


def matches(shown, printed):
    shown, printed = (ROUNDING.sub("rounding", text) for text in (shown, printed))
    pattern = ""
    for line in shown.strip("\n").splitlines():
        line = line.rstrip()
        pattern += r"(?:.*\n)*?" if line.strip() == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
    return re.fullmatch(pattern, printed.strip("\n") + "\n" * bool(printed.strip())) is not None


def output_of(command, cli):
    """Plain `dpsolve` lines run in this process. Pipes, redirections and other programs need a shell."""
    if command.startswith("dpsolve ") and not re.search(r"[|<>;&*$]", re.sub(r"'[^']*'|\"[^\"]*\"", "", command)):
        done = cli(command.removeprefix("dpsolve ").replace("\\\n", " "))
        return done.out + done.err
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, shell=True, env=os.environ | path, encoding="utf-8", **streams).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_is_true(page, cli, tmp_path):
    shutil.copytree(ROOT / "problems", tmp_path / "problems")
    scope = {}
    for name, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "console":
            for command, shown in re.findall(r"(?ms)^\$ (.*?)(?<!\\)\n(.*?)(?=^\$ |\Z)", text):
                printed = output_of(command, cli)
                assert matches(shown, printed), f"$ {command}\n{printed}"
        elif name := name or "".join(re.findall(r"\A# ([\w-]+\.(?:yaml|sh))\n", text)):
            (tmp_path / name).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), scope)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    assert [link for link in re.findall(r"\]\((?!http|#)([^)#]+)", prose) if not (page.parent / link).exists()] == []


def test_the_readmes_questions_have_answers(cli):
    questions = re.findall(r"\| `dpsolve (.*)` \|", PAGES[0].read_text(encoding="utf-8"))
    cli("examples grid4x3 -o maze.yaml")
    cli("run maze.yaml -o answers.csv")
    assert questions and [line for line in questions if cli(line).status] == []


def test_wrong_output_is_noticed():
    assert matches("a\n...\nd ... f\n", "a\nb\nc\nd e f\n")
    assert not matches("a\n...\nd\n", "a\nb\nc\n")
    assert not matches("", "error: no such file\n")
