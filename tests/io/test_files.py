"""A problem file reads only from its own folder, unless the caller widens that."""

import io
import sys

import pytest

import dpsolve

LINE = "kind: line\nstates: 2\ngamma: 0\n"
NAMING = [
    LINE + "cost: {file: %s}",
    LINE + "cost: 0\nparams: {c: [{file: %s}]}",
    LINE + "cost: 0\nsolver: {init: {file: %s}}",
    LINE + "cost: 0\nsolver: {init: %s}",
    LINE + "cost: 0\nsolver: {init_policy: %s}",
    "kind: grid\ngamma: 0\ncost: 0\nmap: {file: %s}",
    "kind: mdp\ngamma: 0\nsource: {file: %s}",
    "kind: system\ngamma: 0\ncost: 0\nstates: {x: {file: %s}}",
    "kind: lqr\nA: {file: %s}\nB: 1\nQ: 1\nR: 1",
    "kind: lqr\nA: 1\nB: 1\nQ: 1\nR: 1\nsolver: {init: %s}",
]
FILES = {"teacher/key.csv": "4711,4712\n", "student/p.yaml": LINE + "cost: {file: ../teacher/key.csv}"}


@pytest.mark.parametrize("name", ["../teacher/key.csv", "../teacher/kye.csv", "link.csv", "up/key.csv", "/"])
@pytest.mark.parametrize("text", NAMING)
def test_nothing_outside_is_read_or_shown(cli, tmp_path, text, name):
    cli("--version", FILES)
    (tmp_path / "student/link.csv").symlink_to("../teacher/key.csv")
    (tmp_path / "student/up").symlink_to("../teacher")
    path = tmp_path / "teacher/key.csv" if name == "/" else name
    done = cli("run student/p.yaml", {"student/p.yaml": text % path})
    assert done.status == 2 and "--root" in done.err
    assert "4711" not in done.err and "Did you mean" not in done.err


@pytest.mark.parametrize(
    "command", ["run", "check", "compare --gamma 0.1 0.2", "thresholds", "turnpike", "grade --values teacher/key.csv"]
)
def test_root_widens_it(cli, command):
    verb, _, options = command.partition(" ")
    assert cli(f"{verb} student/p.yaml {options}", FILES).status == 2
    assert cli(f"{verb} student/p.yaml --root teacher {options}").status == 0


def test_from_python(cli):
    cli("--version", FILES)
    assert dpsolve.load("student/p.yaml", root=".").mdp.reward.min() == -4712
    with pytest.raises(dpsolve.InputError, match="with root"):
        dpsolve.load("student/p.yaml")


def test_standard_input_is_confined_to_the_current_folder(cli, monkeypatch, tmp_path):
    cli("--version", FILES | {"student/own.csv": "1,2"})
    monkeypatch.chdir(tmp_path / "student")
    for name, status in (("own.csv", 0), ("../teacher/key.csv", 2)):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((NAMING[0] % name).encode())))
        assert cli("run -").status == status


def test_options_are_not_confined(cli):
    files = FILES | {"student/p.yaml": LINE + "params: {c: 0}\ncost: c"}
    done = cli(["run", "student/p.yaml", "--set", "c={file: ../teacher/key.csv}", "--init", "teacher/key.csv"], files)
    assert done.status == 0 and "4712" in done.out
