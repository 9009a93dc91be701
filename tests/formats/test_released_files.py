"""Every problem file and export that a release accepted still gives the answer that it gave then.

`version-N/` holds the files, and `version-N.json` what that release printed for each command line. Never edit them.
Version 1 is commit 9279d4c.
"""

import json
from pathlib import Path

import numpy as np
import pytest

ANSWERS = [
    pytest.param(path.with_suffix(""), line, answer, id=f"{path.stem} {line}")
    for path in sorted(Path(__file__).parent.glob("version-*.json"))
    for line, answer in json.loads(path.read_text("utf-8")).items()
]


@pytest.mark.parametrize(("folder", "line", "answer"), ANSWERS)
def test_the_answer_is_unchanged(cli, folder, line, answer):
    name, *options = line.split()
    found = cli(["run", folder / name, *options, "--format", "json"]).json
    for key, expected in answer.items():
        if key in ("values", "P"):
            np.testing.assert_allclose(found[key], expected, atol=2e-6)
        else:
            assert found[key] == expected
