import itertools
import math

import pytest

import dpsolve
from dpsolve.analysis.routes import LISTED_ROUTES, likeliest_path, optimal_routes

# Hillier and Lieberman, Introduction to Operations Research: the stagecoach problem.
STAGECOACH = """
kind: mdp
name: The stagecoach
gamma: 1
start: A
terminal: [J]
transitions:
  A: {B: {cost: 2, to: B}, C: {cost: 4, to: C}, D: {cost: 3, to: D}}
  B: {E: {cost: 7, to: E}, F: {cost: 4, to: F}, G: {cost: 6, to: G}}
  C: {E: {cost: 3, to: E}, F: {cost: 2, to: F}, G: {cost: 4, to: G}}
  D: {E: {cost: 4, to: E}, F: {cost: 1, to: F}, G: {cost: 5, to: G}}
  E: {H: {cost: 1, to: H}, I: {cost: 4, to: I}}
  F: {H: {cost: 6, to: H}, I: {cost: 3, to: I}}
  G: {H: {cost: 3, to: H}, I: {cost: 3, to: I}}
  H: {J: {cost: 3, to: J}}
  I: {J: {cost: 4, to: J}}
"""
# The same book: five medical teams for three countries.
TEAMS = """
kind: system
horizon: 3
params: {years: [[0, 45, 70, 90, 105, 120], [0, 20, 45, 75, 110, 150], [0, 50, 70, 80, 100, 130]]}
states: {left: 0..5}
actions: {send: 0..left}
next: {left: left - send}
reward: years[t][send]
start: 5
"""


def network(arcs, start, end):
    moves = {a: {f"to {b}": {"cost": arcs[a, b], "to": b} for x, b in arcs if x == a} for a, _ in arcs}
    return str({"kind": "mdp", "gamma": 1, "start": start, "terminal": [end], "transitions": moves})


@pytest.mark.parametrize("text", [STAGECOACH, STAGECOACH.replace("start: A", "")])
def test_the_stagecoach_has_the_books_tables_and_three_routes(cli, text):
    routes = cli("run p.yaml --format json", {"p.yaml": text}).json["routes"]
    assert ["".join(route["states"]) for route in routes] == ["ACEHJ", "ADEHJ", "ADFIJ"]
    page = " ".join(cli("run p.yaml --show none").out.split())
    assert "B 11 11 12 11 E | F" in page and "A 13 11 11 11 C | D" in page and "A → D → F → I → J" in page


def test_a_horizon_has_a_table_for_each_time(cli):
    page = " ".join(cli("run p.yaml --show none", {"p.yaml": TEAMS}).out.split())
    assert "5 160 170 165 160 155 120 170 1" in page and "5 → 4 → 1 → 0, by actions 1, 3, 1" in page


def test_routes_too_many_to_list_are_counted(build):
    cells = list(itertools.product(range(8), repeat=2))
    arcs = {(f"n{r}{c}", f"n{r + d}{c + 1 - d}"): 1 for r, c in cells for d in (0, 1) if (r + d, c + 1 - d) in cells}
    routes = optimal_routes(dpsolve.solve(build(network(arcs, "n00", "n77"))))
    assert (len(routes.listed), routes.total) == (LISTED_ROUTES, math.comb(14, 7))


def test_a_free_cycle_is_not_gone_round(build):
    arcs = {("a", "b"): 0, ("b", "a"): 0, ("a", "z"): -1, ("b", "z"): -1}
    routes = optimal_routes(dpsolve.solve(build(network(arcs, "a", "z"))))
    assert sorted(route.states for route in routes.listed) == [[0, 1, 2], [0, 2]] and not routes.stages


def test_chance_has_no_routes_but_a_likeliest_path(cli):
    assert "routes" not in cli("run gambler --format json").json
    assert likeliest_path(dpsolve.solve(dpsolve.load("frozenlake"))).tolist() == [0, 4, 8, 9, 13, 14, 15]
