import json
import shlex
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

import dpsolve
from dpsolve.cli.app import run

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out, parse_constant=int)  # int() refuses NaN and Infinity


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in `tmp_path`, on a plain screen 80 columns wide.

    `cli("run p.yaml --format json", {"p.yaml": text}).json`: the files, text or bytes, are saved first.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FORCE_COLOR", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)

    def command(line, files=None):
        save(tmp_path, files or {})
        capsys.readouterr()
        status = run(shlex.split(line) if isinstance(line, str) else list(map(str, line)))
        return Finished(status, *capsys.readouterr())

    return command


@pytest.fixture
def build(tmp_path, monkeypatch):
    """The problem in a text, saved as p.yaml beside some other files."""
    monkeypatch.chdir(tmp_path)

    def read(text, files=None, **settings):
        save(tmp_path, {"p.yaml": text, **(files or {})})
        return dpsolve.load("p.yaml", **settings)

    return read


@pytest.fixture
def refusal(build):
    """The message with which a text is refused."""

    def message(text, files=None, **settings):
        with pytest.raises(dpsolve.InputError) as caught:
            build(text, files, **settings)
        return str(caught.value)

    return message
