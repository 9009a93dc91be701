"""The cache of compiled kernels can only save time."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import numpy as np
from dpsolve import jit
from dpsolve.model.rows import Rows
rows = Rows(np.arange(3, dtype=np.int32), np.array([1, 0], np.int32), np.ones(2))
jit.WORTH_IMPORTING = jit.WORTH_LOADING = 0
assert rows.only(np.array([1], np.int32)).next_state.tolist() == [0]
"""
FULL_DISK = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
"""


def run(script, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_damaged_cache_is_compiled_and_saved_again(tmp_path):
    run(SCRIPT, tmp_path)
    saved = list(tmp_path.rglob("*.nb[ic]"))
    assert {path.suffix for path in saved} == {".nbi", ".nbc"}
    for path in saved:
        path.write_bytes(path.read_bytes()[:20])
    run(SCRIPT, tmp_path)
    assert all(path.stat().st_size > 20 for path in saved)


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_only_means_compiling_again(tmp_path):
    run(FULL_DISK + SCRIPT, tmp_path)
    assert not list(tmp_path.rglob("*.nbc"))
