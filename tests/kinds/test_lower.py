"""A model is the same however its states are divided into blocks, and on any number of threads."""

import numpy as np
import pytest

import dpsolve
from dpsolve import jit
from dpsolve.kinds import lower


@pytest.mark.parametrize("name", ["grid4x4", "grid4x3", "cliff", "frozenlake", "teleport"])
@pytest.mark.parametrize("threads", [1, 2])
def test_blocks_do_not_change_the_model(name, threads, monkeypatch):
    whole = dpsolve.load(name).mdp
    monkeypatch.setattr(lower, "_CHUNK", 10)
    monkeypatch.setattr(lower, "_BATCH", 4)
    with jit.threads(threads):
        divided = dpsolve.load(name).mdp
    for field in "first_pair", "action", "reward", "row_start", "next_state", "probability", "reward_error":
        assert np.array_equal(getattr(whole, field), getattr(divided, field)), field
