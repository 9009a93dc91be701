"""Recorded steps of a problem."""

from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.spaces import ListedActions

NO_PAIR = -1
FOLLOW = np.array(["follow"], object)  # names the one action of a model whose steps do not say what was done
ONLY_ACTION = ListedActions(FOLLOW)


class Experience(NamedTuple):
    first_step: Ints  # episode e owns the steps first_step[e]:first_step[e + 1]
    t: Ints  # per step: its stage; 0 without a horizon
    state: Ints
    pair: Ints  # in the model of its stage; NO_PAIR if no actions are recorded
    reward: Floats  # or minus the cost
    next_state: Ints  # or ENDED
