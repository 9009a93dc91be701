"""A system as a model that need not be stored, and the choice between storing and factoring it."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dpsolve import limits
from dpsolve.errors import InputError
from dpsolve.kinds.system.estimate import count_pairs, stored_size
from dpsolve.kinds.system.stages import Stages
from dpsolve.kinds.system.terms import Term
from dpsolve.model.arrays import Bools, Ints
from dpsolve.model.criterion import Criterion, CriterionName
from dpsolve.model.factored import Factored, Implicit, Size
from dpsolve.model.mdp import MDP
lazy from dpsolve.kinds.system.elimination.assembly import Factoring, bounding_radices

WORTH_SIZING = 200_000  # pairs
QUICK_TO_STORE = 20_000_000  # pairs and entries, which take about a second
# Up to this many bytes, a model is stored if that has something to offer: a certified bias, parts that stages share,
# or, with few pairs and entries a state, solvers that follow the graph.
WORTH_KEEPING, SPARSE_ENOUGH = 2**30, 50
# Nanoseconds in a solve of 50 backups on 2 cores: for a stored pair or entry, a multiplication, and a pair compared.
_STORED, _MULTIPLIED, _CHOSEN = 70, 5, 35


class ImplicitSystem(Implicit):
    def __init__(self, stages: Stages, payoff: Term) -> None:
        self.stages, self.system, self.payoff = stages, stages.system, payoff
        self.has_sink, self.has_actions = self.system.end is not None, bool(self.system.actions)
        self.idle: Bools = np.append(stages.terminal, True) if self.has_sink else stages.terminal
        self._forms: dict[int, Factored | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        """What can be worked out again is left out."""
        return {name: value for name, value in vars(self).items() if name != "_first"} | {"_forms": {}}

    def __call__(self, t: int) -> MDP:
        return self.stages.stage(t)

    def part(self, t: int, states: Ints, actions: Ints | None = None) -> MDP:
        self._fix_codes(t)
        return self.stages.part(t, states, actions)

    def n_codes(self, t: int) -> int:
        return math.prod(self._fix_codes(t))

    def offers(self, t: int, states: Ints) -> tuple[Ints, Ints]:
        self._fix_codes(t)
        return self.stages.offers(t, states)

    def factored(self, t: int) -> Factored | None:
        t *= self.stages.time_varying
        if t not in self._forms:
            self._forms.clear()
            factoring, self._forms[t] = self._factoring(t) if t else self._first, None
            try:
                self._forms[t] = factoring.model(len(self.idle)) if factoring else None
            except MemoryError, InputError:  # it may come of a pair that is not offered; if not, it will come again
                return None
        return self._forms[t]

    def _fix_codes(self, t: int) -> tuple[int, ...]:
        return self.stages.radices(t, lambda: bounding_radices(self.system, t))

    def _factoring(self, t: int) -> Factoring | None:
        radices = self._fix_codes(t)
        try:
            factoring = Factoring(replace(self.stages.acting, t=t), self.payoff, self.stages.sign, radices)
        except MemoryError, InputError:
            return None
        return factoring if factoring.is_practical else None

    @cached_property
    def _first(self) -> Factoring | None:
        return self._factoring(0)

    @cached_property
    def _stored(self) -> tuple[float, float, float, float, bool]:
        """The first fields of `Size`. To fit, it must leave room for the error of the estimate."""
        pairs, entries, row_length = stored_size(self.stages.acting, self.stages.factors, self.stages.allowed)
        memory = limits.model_bytes(len(self.idle), 1.5 * pairs, entries)
        fits = max(pairs, entries) < limits.ENTRIES and memory < 0.6 * limits.available_memory()
        return float(pairs), float(entries), row_length, float(memory), bool(fits)

    @cached_property
    def size(self) -> Size:
        on_the_fly = limits.model_bytes(len(self.idle), len(self.idle), 0)
        return Size(*self._stored, self._first.memory if self._first else on_the_fly, self._first is not None)

    def is_better_factored(self, criterion: Criterion) -> bool:
        """Judged from samples. A model that can be solved in neither way is refused."""
        if not len(self.stages.acting) or count_pairs(self.stages.acting) < WORTH_SIZING:
            return False
        pairs, entries, _, memory, fits = self._stored
        if pairs + entries < QUICK_TO_STORE and fits:
            return False
        if not fits:
            if self._first is None and (max(pairs, entries / 2) > limits.ENTRIES or memory > limits.available_memory()):
                self.system.check_work(pairs + entries, limits.STREAMED_ENTRIES, "transitions in each backup")
                return True
            return self._first is not None
        is_sparse = criterion.horizon is None and pairs + entries < SPARSE_ENOUGH * len(self.idle)
        gains_by_storing = criterion.average or self.stages.time_varying or is_sparse
        if criterion.name == CriterionName.TOTAL or (gains_by_storing and memory < WORTH_KEEPING):
            return False
        if (factoring := self._first) is None:
            return False
        choosing = 0 if factoring.searches else _CHOSEN * pairs
        thrift = max(memory / WORTH_KEEPING, 1)  # memory counts too, once there is much of it to save
        return bool(_MULTIPLIED * factoring.plan.work + choosing < _STORED * (pairs + entries) * thrift)
