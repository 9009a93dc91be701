"""How the command behaves in a script: statuses, streams and files."""

import io
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from dpsolve.cli import progress, streams
from dpsolve.cli.app import COMMANDS, spread
from dpsolve.cli.options import NUMBER
from dpsolve.errors import InputError

DPSOLVE = [sys.executable, "-m", "dpsolve"]
GRID = "{kind: grid, gamma: 0.5, cost: {step: {file: cost.csv}}}"
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux devices and signals")


def test_a_small_problem_loads_no_heavy_library_and_prints_on_any_console():
    script = (
        "import sys; from dpsolve.cli.app import run; run(['run', 'grid4x4']); print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert b"Converged" in done.stdout and done.stdout.isascii()
    assert not {"scipy", "numba", "matplotlib", "rich.console", "numpy.ma"} & set(done.stderr.decode().split())


@posix
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*DPSOLVE, "run", "grid4x4"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, b"")


@posix
def test_a_full_disk_is_reported(cli):
    done = cli("run grid4x4 --output /dev/full")
    assert done.status == 2 and "cannot write /dev/full: No space left" in done.err


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt, 130), (MemoryError, 2), (OSError(28, "Full"), 2)])
def test_a_failure_while_writing_leaves_the_old_file(cli, monkeypatch, fault, status):
    def half(*_):
        yield b"half"
        raise fault

    monkeypatch.setattr("dpsolve.cli.output.render", half)
    assert cli("run grid4x4 -o old.txt", {"old.txt": "old"}).status == status
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("old.txt", "old")]


@posix
def test_output_follows_a_link_and_keeps_the_mode(cli):
    Path("link.json").symlink_to("real")
    Path("real").touch(0o640)
    assert cli("run grid4x4 -o link.json").out == ""
    assert Path("link.json").is_symlink() and Path("real").stat().st_mode & 0o777 == 0o640
    assert Path("real").read_text() == cli("run grid4x4 --format json -o /dev/stdout").out


@pytest.mark.parametrize("line", ["run p.yaml -o p.yaml", "run p.yaml -o ./cost.csv", "export p.yaml -o cost.csv"])
def test_input_is_never_overwritten(cli, line):
    files = {"p.yaml": GRID, "cost.csv": "1,2\n3,4\n"}
    done = cli(line, files)
    assert done.status == 2 and "is an input" in done.err
    assert {path.name: path.read_text() for path in Path().iterdir()} == files


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--gamma 1.5", "from 0 to 1"),
        ("--gamma nan", "not a number"),
        ("--gamma 0,9", "with a point"),
        ("--gamma 0.5 0.9", "dpsolve compare"),
        ("--horizon 2.5", "whole number"),
        ("--horizon -1", "whole number"),
        ("--average --gamma 0.9", "no discount"),
        ("--tol 0", "above 0"),
        ("--stop-change -1", "above 0"),
        ("--iterations -1", "at least 0"),
        ("--threads 0", "at least 1"),
        ("--method ip", "no method 'ip'"),
        ("--set p", "NAME=VALUE"),
        ("--show 5..1", "rising"),
        ("--digits 2 --sig 2", "both"),
        ("--digits 400", "--digits"),
        ("--format yaml", "--format"),
        ("--gama 0.9", "--gamma"),
        ("-o no/such/folder.csv", "no folder"),
        ("-o figure.png", "Use --plot"),
        ("-o .", "is a folder"),
        ("--plot figure.bmp", ".png"),
    ],
)
def test_bad_options(cli, options, says):
    done = cli(f"run grid4x4 {options}")
    assert (done.status, done.out) == (2, "") and says in done.err


def test_unknown_commands(cli):
    assert "Did you mean 'run'?" in cli("rnu grid4x4").err
    assert "dpsolve run maze.yaml" in cli("maze.yaml").err
    assert "Did you mean 'run'?" in cli("solve grid4x4").err


def test_a_mistake_is_underlined_in_its_line_however_long(cli):
    err = cli("run p.yaml", {"p.yaml": "{kind: grid, name: " + "x" * 300 + ", gama: 0.9, size: [2, 2], cost: 1}"}).err
    first, line, marks, hint = err.splitlines()[:4]
    assert first.startswith("error: p.yaml:1:") and "gamma" in hint and len(line) <= 80
    assert line[marks.index("^") : marks.rindex("^") + 1] == "gama"


def test_messages_cannot_steer_the_terminal(capsys):
    streams.report(InputError("bad \x1b[2J name"))
    assert capsys.readouterr().err == "error: bad \\x1b[2J name\n"


def test_no_answer_prints_the_best_so_far_and_exits_3(cli):
    done = cli("run grid4x4 --method vi --max-iter 3 --format json")
    assert done.status == 3 and done.json["converged"] is False and done.err


def test_colour_only_where_wanted(cli, monkeypatch):
    assert "\x1b" not in cli("run grid4x4").out
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[" in cli("run grid4x4").out and "\x1b" not in cli("run grid4x4 --format markdown").out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in cli("run grid4x4").out


def test_an_example_can_be_piped_back(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(cli("examples grid4x4").out.encode())))
    assert cli("run -").out == cli("run grid4x4").out


def test_check_reports_every_file_and_every_stage(cli):
    late = "{kind: system, horizon: 3, states: {x: 0..1}, actions: {u: 0..1}, next: {x: t}, cost: u}"
    done = cli("check late.yaml grid4x4 --format json", {"late.yaml": late})
    assert done.status == 2 and "late.yaml:1" in done.err
    assert [(row["valid"], row.get("pairs")) for row in done.json] == [(False, None), (True, 64)]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(cli, name):
    assert f"  dpsolve {name}" in cli(f"{name} --help").out


def test_version_and_completion(cli, monkeypatch, capsys):
    assert cli("--version").out.startswith("dpsolve 0.")
    for name, value in {
        "_DPSOLVE_COMPLETE": "complete_bash",
        "COMP_WORDS": "dpsolve run grid4",
        "COMP_CWORD": "2",
    }.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SystemExit):
        cli("")
    assert "grid4x4" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("p.yaml --gamma 0.5 0.9", "p.yaml --gamma 0.5 --gamma 0.9"),
        ("--gamma 0.5 2/3 p.yaml", "--gamma 0.5 --gamma 2/3 p.yaml"),
        ("--gamma=0.5 .9 --digits 3", "--gamma=0.5 --gamma .9 --digits 3"),
        ("--values a b -o c", "--values a --values b -o c"),
    ],
)
def test_options_of_several_words(given, meant):
    assert spread(given.split(), {"--gamma": NUMBER, "--values": ".+"}) == meant.split()


def test_progress_fills_by_steps_or_by_orders_of_magnitude():
    for bar in (progress.Bar(tol=1e-6, steps=None), progress.Bar(tol=1e-3, steps=4)):
        bar.update(1, 1.0)
        bar.update(2, 1e-3)
        assert str(bar) == "[############............] iteration 2, error bound 0.001"


def test_progress_goes_to_standard_error_while_the_work_lasts(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_INTERVAL", 0.001)
    shown = threading.Event()

    class Work:
        def __str__(self):
            shown.set()
            return "working"

    with progress.status(Work()):
        assert shown.wait(10)
    out, err = capsys.readouterr()
    assert out == "" and err.startswith("working, ")


@posix
def test_a_signal_while_writing_leaves_no_file(tmp_path):
    script = """
import os, signal, sys, dpsolve.cli, dpsolve.cli.output
def half(*_):
    yield b"half"
    os.kill(os.getpid(), signal.SIGTERM)
dpsolve.cli.output.render = half
dpsolve.cli.main()
"""
    done = subprocess.run([sys.executable, "-c", script, "examples", "-o", "new.txt"], cwd=tmp_path)
    assert done.returncode == -signal.SIGTERM and list(tmp_path.iterdir()) == []


@posix
def test_an_open_descriptor_is_added_to_not_replaced(cli):
    with open("log", "a") as log:
        print("first", file=log, flush=True)
        cli(f"run racing -o /dev/fd/{log.fileno()}")
    assert Path("log").read_text().startswith("first\nRacing car")


def test_a_very_long_horizon_is_checked_in_part_and_says_so(cli):
    text = "{kind: system, horizon: 1e8, states: {x: 0..1}, cost: 'sqrt(T - %d - t)'}"
    done = cli("check p.yaml", {"p.yaml": text % 1})
    assert done.status == 0 and "of the 100,000,000 stages were checked" in done.err
    assert "t = 99999999" in cli("check p.yaml", {"p.yaml": text % 2}).err


def test_endless_iterations_and_split_numbers_are_refused(cli):
    assert "the limit is" in cli("run racing --iterations 1e12").err
    assert "splits '1,000'" in cli("compare grid4x3 --set living=1,000").err
