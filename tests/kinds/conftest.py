import pytest

from dpsolve.errors import InputError
from dpsolve.loading import open_problem
from dpsolve.model.settings import Settings


@pytest.fixture
def build(tmp_path, monkeypatch):
    """The problem in a text, saved as p.yaml beside some other files."""
    monkeypatch.chdir(tmp_path)

    def read(text, files=None, **settings):
        for name, content in {"p.yaml": text, **(files or {})}.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_problem("p.yaml").build(Settings(**settings))

    return read


@pytest.fixture
def refusal(build):
    """The message with which a text is refused."""

    def message(text, files=None, **settings):
        with pytest.raises(InputError) as caught:
            build(text, files, **settings)
        return str(caught.value)

    return message
