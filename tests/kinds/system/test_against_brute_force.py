"""Random systems with every feature, built by the product and by plain loops over every outcome."""

import itertools
import json
import math
import random
import re
from collections import defaultdict

import numpy as np
import pytest

from dpsolve.errors import InputError
from dpsolve.io.located import Source
from dpsolve.kinds import system
from dpsolve.kinds.system import grouping
from dpsolve.loading import read_problem
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import ENDED
from dpsolve.model.rounding import rounded
from dpsolve.model.spaces import labels

PARAMS = {"c": [2, -1, 0.5], "rate": {"lo": 0.25, "hi": 0.5}, "Pi": [[0.5, 0.5, 0], [0.25, 0, 0.75], [0, 0, 1]]}
KNOWN = {**PARAMS, "lo": "lo", "hi": "hi", "inf": math.inf, "floor": math.floor, "sqrt": math.sqrt}


class Mistake(Exception):
    pass


def whole(rng, names, depth=2):
    """A random formula with whole values."""
    if depth == 0 or rng.random() < 0.2:
        return rng.choice([*names, *names, "1", "2"])
    a, b, c = (whole(rng, names, depth - 1) for _ in range(3))
    forms = ["({a} + {b})", "({a} - {b} + {c})", "({a} * {b})", "min({a}, {b})", "abs({a} - {b})", "({a} > {b})"]
    return rng.choice([*forms, "({a} if {b} > {c} else {c})", "({a} and {b})", "(-{a})"]).format(a=a, b=b, c=c)


def real(rng, names, depth=2):
    if depth == 0:
        return whole(rng, names, 1)
    a, b, k = real(rng, names, depth - 1), real(rng, names, depth - 1), whole(rng, names, 1)
    forms = ["({a} + {b})", "({a} - 0.25 * {b})", "({a} * {b})", "({a} / (1 + abs({k})))", "({a} + c[{k} % 3])"]
    return rng.choice([*forms, "(sqrt({k}) if {k} >= 0 else {a})", "max({a}, {b})"]).format(a=a, b=b, k=k)


def random_system(seed):
    rng, file = random.Random(seed), {"kind": "system", "params": PARAMS, "horizon": 2}
    domains = {
        "x": "-1..2",
        "y": [0, 3, 1],
        "m": ["lo", "hi"],
        "z": rng.choice([{"from": -1, "to": 1, "points": 3}, {"grid": [-1, 0.5, 2]}]),
        "r": {"from": 0, "to": 2, "points": 4, "wrap": True},
    }
    file["states"] = {name: domains[name] for name in rng.sample(sorted(domains), rng.choice([1, 2, 2, 3]))}
    terms = {"x": "x", "y": "y", "m": "(m == hi)", "z": "(z > 0)", "r": "floor(r)"}
    state = [terms[name] for name in file["states"]]
    sure = state + ["t"] * (rng.random() < 0.3)
    file["actions"], file["noise"], file["let"] = {}, {}, {}
    for name in "uv"[: rng.randint(1, 2)]:
        k = whole(rng, sure, 1)
        choices = ["0..1", [2, -1], f"{k}..{k} + 1", f"0..abs({k}) % 3", [0, f"{k} + 0"], ["lo", "hi"]]
        file["actions"][name] = domain = rng.choice(choices)
        sure = [*sure, f"({name} == lo)" if domain == ["lo", "hi"] else name]
    names = list(sure)
    for name in "abd"[: rng.randint(0, 3)]:
        k = whole(rng, names, 1)
        choices = [
            {"-1": 0.25, "0": 0, "2": 0.75},
            {"bernoulli": f"1 / (1 + abs({k}))"},
            {"binomial": [f"abs({k}) % 3", "rate[lo]"]},
            {"uniform": f"{k}..{k} + abs({k}) % 2"},
            {"values": "0..2", "p": f"Pi[{k} % 3]"},
            {"normal": [k, 0.5], "points": 2},
            {"poisson": f"0.0001 * (abs({k}) % 2)"},
        ]
        file["noise"][name] = law = rng.choice(choices)
        names.append(f"floor({name} + 0.25)" if "normal" in law else name)
    file["let"] = {"g": whole(rng, [*sure, "h"], 1), "h": whole(rng, names)}

    def some():
        return sure + rng.sample([*names[len(sure) :], "g"], rng.randint(0, 1))

    file["outside"] = rng.choice(["clip", "clip", "forbid", "error"])
    loose = file["outside"] == "clip" or rng.random() < 0.3
    moves = {
        "x": whole(rng, some()) if loose else f"{whole(rng, some())} % 4 - 1",
        "y": f"[0, 3, 1][{whole(rng, some())} % 3]",
        "m": f"lo if {whole(rng, some())} else hi",
        "z": f"z / 2 + {real(rng, some(), 1) if loose else f'({whole(rng, some())} % 3) / 8'}",
        "r": f"r + 0.375 * {whole(rng, some())}",
    }
    file["next"] = {name: moves[name] for name in file["states"] if rng.random() < 0.9}
    reward = real(rng, [*names, "g", *(f"next.{name}" for name in "xy" if name in file["states"])])
    if rng.random() < 0.2:
        reward += f" - (inf if {whole(rng, names)} == 2 else 0)"
    file["reward"] = reward + (f" + sqrt(2 + {whole(rng, names, 1)})" if rng.random() < 0.1 else "")
    for key, among, chance in (("exclude", state, 0.3), ("terminal", state, 0.4), ("end", names, 0.4)):
        if rng.random() < chance:
            file[key] = f"{whole(rng, among, 1)} == {rng.choice([1, 2])}"
    if rng.random() < 0.3:
        file["require"] = f"{whole(rng, sure, 1)} != 1"
    return file


class Scope(dict):
    """Python itself evaluates the formulas, each `let` and `next.NAME` only when it is used."""

    def __init__(self, file, **values):
        super().__init__(values)
        self.file = file

    def __missing__(self, name):
        if name.startswith("next_"):
            return self.moved(name[5:])
        return self(self.file["let"][name]) if name in self.file["let"] else KNOWN[name]

    def __call__(self, formula):
        try:
            return eval(COMPILED[str(formula)], {}, self)
        except ValueError:
            raise Mistake from None

    def moved(self, name):
        value, domain = self(self.file["next"].get(name, name)), self.file["states"][name]
        if name == "r":
            return value % 2
        points = listed(domain, self)
        return min(max(value, min(points)), max(points)) if self.file["outside"] == "clip" and name != "m" else value


class Compiled(dict):
    def __missing__(self, formula):
        self[formula] = compile(re.sub(r"next\.", "next_", formula), "", "eval")
        return self[formula]


COMPILED = Compiled()


def listed(domain, scope):
    if isinstance(domain, str):
        low, high = map(scope, domain.split(".."))
        return list(range(low, high + 1))
    if isinstance(domain, list):
        return list(dict.fromkeys(map(scope, domain)))
    return domain.get("grid") or ([0, 0.5, 1, 1.5] if "wrap" in domain else [-1, 0, 1])


def chances(law, scope):
    if "bernoulli" in law:
        return [(0, 1 - scope(law["bernoulli"])), (1, scope(law["bernoulli"]))]
    if "binomial" in law:
        n, p = map(scope, law["binomial"])
        return [(k, math.comb(n, k) * p**k * (1 - p) ** (n - k)) for k in range(n + 1)]
    if "uniform" in law:
        values = listed(law["uniform"], scope)
        return [(value, 1 / len(values)) for value in values]
    if "normal" in law:
        return [(scope(law["normal"][0]) + side / 2, 0.5) for side in (-1, 1)]
    if "poisson" in law:
        mean = scope(law["poisson"])
        head = [math.exp(-mean), mean * math.exp(-mean)]  # more than 2 has a probability below 1e-12
        return list(enumerate([*head, max(1 - sum(head), 0)]))
    if "values" in law:
        return list(enumerate(scope(law["p"])))
    return [(int(value), p) for value, p in law.items()]


def extend(file, cases, name, choices):
    return [
        ({**case, name: value}, p * q) for case, p in cases for value, q in choices(Scope(file, **case)) if q > 1e-15
    ]


def spread(name, value, points):
    """The grid points that share a next value; none if it is outside."""
    if name not in "zr" or value in points:
        return [(value, 1)] * (value in points)
    ends = [*points, 2] if name == "r" else points
    for low, high in itertools.pairwise(ends):
        if low < value < high:
            share = (value - low) / (high - low)
            shares = [(low, 1 - share), (high % 2 if name == "r" else high, share)]
            return [(point, weight) for point, weight in shares if weight > 1e-9]
    return []


def reference_pair(file, case, states):
    """The expected reward and the chance of each next state; None if the action leads outside the states."""
    draws, reward, row, outside, faulty = [(case, 1)], 0, defaultdict(float), False, False
    for name, law in file["noise"].items():
        draws = extend(file, draws, name, lambda scope, law=law: chances(law, scope))
    for draw, p in draws:
        scope = Scope(file, **draw)
        try:
            reward += p * scope(file["reward"])
        except Mistake:
            faulty = True
        if scope(file.get("end", 0)):
            row[None] += p
            continue
        around = [spread(name, scope.moved(name), listed(domain, scope)) for name, domain in file["states"].items()]
        outside |= not all(around)
        for corner in itertools.product(*around):
            target = tuple(point for point, _ in corner)
            outside |= target not in states
            row[target] += p * math.prod(weight for _, weight in corner)
    if reward == -math.inf and not faulty:
        return reward, {}
    if outside and file["outside"] == "forbid":
        return None
    if outside or faulty:
        raise Mistake
    return reward, row


def reference(file, t):
    box = itertools.product(*(listed(domain, Scope(file)) for domain in file["states"].values()))
    cases = {cell: dict(zip(file["states"], cell, strict=True), t=t) for cell in box}
    states = {cell: {} for cell, case in cases.items() if not Scope(file, **case)(file.get("exclude", 0))}
    for cell, offers in states.items():
        if Scope(file, **cases[cell])(file.get("terminal", 0)):
            continue
        pairs = [(cases[cell], 1)]
        for name, domain in file["actions"].items():
            pairs = extend(file, pairs, name, lambda scope, domain=domain: [(v, 1) for v in listed(domain, scope)])
        for case, _ in pairs:
            if Scope(file, **case)(file.get("require", 1)) and (pair := reference_pair(file, case, states)):
                offers[tuple(case[name] for name in file["actions"])] = pair
        if not offers:
            raise Mistake
        finite = {action: pair for action, pair in offers.items() if pair[0] > -math.inf}
        states[cell] = finite or {next(iter(offers)): (-math.inf, {cell: 1})}  # stored as a loop
    if not states:
        raise Mistake
    return states


def tuples(columns):
    return [tuple(label.values()) if isinstance(label, dict) else (label,) for label in labels(columns)]


def assert_same(found, wanted):
    """Sums by (pair, next state)."""
    keys = list(found.keys() | wanted.keys())
    np.testing.assert_allclose([found.get(key, 0) for key in keys], [wanted.get(key, 0) for key in keys], atol=1e-9)


def compare(problem, t, expected):
    mdp, cells = problem.stage(t), tuples(problem.states.columns())
    assert cells == list(expected)
    acting = np.flatnonzero(mdp.action != NO_ACTION)
    state, action = mdp.state_of_pair[acting], mdp.action[acting]
    named = [(cells[s], a) for s, a in zip(state, tuples(problem.actions(t, state, action)), strict=True)]
    assert named == [(cell, a) for cell, offers in expected.items() for a in offers]
    rewards = [expected[cell][a][0] for cell, a in named]
    rows = {(i, target): p for i, (cell, a) in enumerate(named) for target, p in expected[cell][a][1].items()}
    np.testing.assert_allclose(mdp.reward[acting], rewards, atol=1e-9)
    assert (mdp.probability > 0).all()
    np.testing.assert_allclose(np.add.reduceat(mdp.probability, mdp.row_start[:-1]), 1, atol=1e-13)
    idle = np.flatnonzero(mdp.action == NO_ACTION)
    assert (mdp.next_state[mdp.entries(idle)[1]] == mdp.state_of_pair[idle]).all()

    starts, entries = mdp.entries(acting)
    listing = problem.outcomes(t, state, action)
    forbidden = np.flatnonzero(np.isinf(rewards))  # where these lead does not matter
    rows = {key: p for key, p in rows.items() if key[0] not in forbidden}
    by_rows = np.repeat(np.arange(len(acting)), np.diff(starts)), mdp.probability[entries], mdp.next_state[entries]
    for origin, probability, next_state in (by_rows, listing[:3]):
        found = defaultdict(float)
        for i, p, target in zip(origin.tolist(), probability.tolist(), next_state.tolist(), strict=True):
            if i not in forbidden:
                found[i, None if target in (ENDED, len(cells)) else cells[target]] += p
        assert_same(found, rows)
    means = np.bincount(listing.origin, listing.probability * listing.payoff, len(acting))
    np.testing.assert_allclose(means, rewards, atol=1e-9)
    if problem.sample:
        drawn = problem.sample(t, state, action, np.random.default_rng(0))
        reached = {(i, None if s == ENDED else cells[s]) for i, s in enumerate(drawn.next_state) if i not in forbidden}
        assert reached <= rows.keys()


def check(seed, monkeypatch, exact=False):
    """Whether the system was sound. If not, both builders must say so."""
    if seed % 3 == 0:  # as in a large model: several chunks, and outcomes that are not listed draw by draw
        monkeypatch.setattr(grouping, "CHUNK", 24)
        monkeypatch.setattr(system, "LISTED_DRAWS", 0)
    file = random_system(seed)
    source = read_problem(Source("p.yaml", json.dumps(file, indent=1)))
    try:
        expected = [reference(file, t) for t in range(2)]
    except Mistake:
        with pytest.raises(InputError, match=r"p\.yaml:\d+"):
            source.build(exact=exact).stage(1)
        return False
    try:
        problem = rounded(source.build(exact=exact))
        problem.stage(1)
    except InputError as refusal:
        assert exact and re.search("sqrt|poisson|normal", refusal.cause), refusal
        return False
    for t in (1, 0):
        compare(problem, t, expected[t])
    return True


@pytest.mark.parametrize("first", range(0, 90, 15))
def test_random_systems_match_plain_loops(first):
    sound = 0
    for seed in range(first, first + 15):
        with pytest.MonkeyPatch.context() as monkeypatch:
            sound += check(seed, monkeypatch)
    assert sound >= 6


def test_random_systems_in_fractions():
    sound = 0
    for seed in range(100, 120):
        with pytest.MonkeyPatch.context() as monkeypatch:
            sound += check(seed, monkeypatch, exact=True)
    assert sound >= 4
