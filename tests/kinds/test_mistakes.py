"""Bad input is refused with its place and its cause, and nothing else can come of it."""

import os
import random
import re

import pytest

from dpsolve import limits
from dpsolve.errors import InputError
from dpsolve.io.located import Source
from dpsolve.loading import bundled, read_problem

GRID = "kind: grid\ngamma: 0.5\ncost: 1\n"
SIZED = "kind: grid\ngamma: 0.5\nsize: [2, 2]\n"
LINE = "kind: line\nhorizon: 2\nstates: 3\n"
MDP = "kind: mdp\ngamma: 0.5\ntransitions:\n"

MISTAKES = [
    ("", "1:1", "empty"),
    ("- 1", "1:1", "key: value"),
    ("gamma: 1\nknid: grid", "2:1", "Did you mean 'kind'"),
    ("kind: gird", "1:7", "Did you mean 'grid'"),
    ("kind: grid\ngama: 1", "2:1", "Did you mean 'gamma'"),
    ("kind: grid\ngamma:0.9\ncost: 1", "2:1", "a colon and a space"),
    ("kind: grid\ncost:\n\tstep: 1", "3:1", "tabs"),
    ("kind: grid\nsize: [2, 2\ncost: 1", "3:5", "opens on line 2"),
    ("kind: !!python/object/apply:os.getcwd []", "1:7", "tags are not allowed"),
    ("kind: grid\n---\nkind: line", "3:1", "second document"),
    ("kind: grid\nname: a\0", "2:8", "U+0000"),
    (GRID + "gamma: 1", "4:1", "also on line 2"),
    (GRID + "discount: 1", "4:1", "another name"),
    (GRID + "average: true", "2:1", "excludes 'gamma'"),
    (GRID + "average: yes", "4:10", "true or false"),
    (GRID + "reward: 1", "4:1", "not both"),
    (GRID + "horizon: 2.5", "4:10", "whole number"),
    ("kind: grid\nsize: [2, 2]\ncost: 1", "1:1", "no criterion"),
    ("kind: grid\ngamma: 1.5", "2:8", "from 0 to 1"),
    ("kind: grid\ngamma: 0,9", "2:9", "decimals with a point"),
    ("kind: grid\ngamma:", "2:7", "missing"),
    ("kind: grid\ngamma: gamma", "2:8", "depends on itself"),
    (GRID + "params: {a: b, b: 1}", "4:10", "only those above"),
    (GRID + "params: {a: min(1, 5)}", "4:13", "quotes"),
    (GRID + "params: {a: b[0]}", "4:14", "quotes"),
    (GRID + "params: {living-reward: 1}", "4:10", "cannot name a param"),
    (GRID, "1:1", "no shape"),
    (GRID + "map:\n  - . . #\n  - . . #", "5:9", "starts a comment"),
    (GRID + "map:\n  - ..\n  - #.", "6:5", "starts a comment"),
    (GRID + "map: [\n  S..,\n  #.#,\n  ...]", "6:3", "starts a comment"),
    (GRID + "map: [[., #], [., .]]", "4:11", "starts a comment"),
    (GRID + "map:\n  ..\n  ..", "5:3", "map: |"),
    (GRID + "map: |\n  . .\n  . Q", "6:5", "unknown symbol 'Q'"),
    (GRID + "map: |\n  ..\n  ...", "6:3", "3 cells, but the first has 2"),
    (GRID + "map: [..+1]", "4:9", "spaces between the cells"),
    (GRID + "map: ['#']", "4:1", "every cell is a wall"),
    (GRID + "map: ['.#']\nstart: [0, 1]", "5:8", "wall"),
    (GRID + "map: ['.#']\nblocked: forbid", "5:1", "[0, 0] offers no action"),
    (GRID + "map: [.J]\nlegend: {J: {jump: start}}", "5:20", "no start"),
    (GRID + "map: [.J]\nlegend: {J: {exit: 1, terminal: true}}", "5:14", "cannot be both"),
    (GRID + "map: [..]\nsize: [2, 2]", "5:7", "the map is 1 x 2"),
    (SIZED, "1:1", "neither 'cost' nor 'reward'"),
    (SIZED + "cost: {stpe: 1}", "4:8", "Did you mean 'step'"),
    (SIZED + "cost: {step: 1, mov: 1}", "4:17", "Did you mean 'move'"),
    (SIZED + "cost: {move: {stay: 1}}", "4:15", "unknown action 'stay'"),
    (SIZED + "cost: [[1, 2], [3]]", "4:16", "same length"),
    (SIZED + "cost: [1, 2, 3, 4]", "4:7", "2 x 2 table"),
    (SIZED + "cost: [[1, 2], [3, '']]", "4:7", "no number for state [1, 1]"),
    (SIZED + "cost: sqrt(row - col)", "4:7", "row = 0, col = 1"),
    (SIZED + "cost: true", "4:7", "expected a number"),
    (SIZED + "cost: 1\nslip: true", "5:7", "expected a number"),
    ("kind: grid\ngamma: true", "2:8", "expected a number"),
    ("kind: lqr\nA: true\nB: 1\nQ: 1\nR: 1", "2:4", "expected a number"),
    (GRID + "map: [.G]\nlegend: {G: {exit: true}}", "5:20", "expected a number"),
    (SIZED + "cost: [[1,000, 2,500], [1,050, 7]]", "4:9", "splits '1,000'"),
    (LINE + "cost: [12,500,000]", "4:11", "splits '500,000'"),
    (LINE + "cost: {1: 2,000, 2: 1}", "4:13", "splits a number"),
    (LINE + "cost: max(1,000, x)", "4:11", "splits this number"),
    (LINE + "cost: 10⁶", "4:9", "x^2"),
    (LINE + "cost: 1½", "4:8", "1 + 1/2"),
    (LINE + "cost: x²", "4:7", "x^2"),
    (LINE + "cost: 1\nparams: {m: {1: 2, 1.0: 3}}", "5:20", "given twice"),
    (LINE + "cost: 1\nsolver: {iterations: 1e12}", "5:22", "100,000,000"),
    (GRID + "discount_rate: 0.1", "4:1", "Choose from"),
    (GRID + "map: |\n 2 2\n . .\n . .", "5:2", "size or its first row"),
    (SIZED + "reward: inf", "4:1", "infinitely good"),
    (SIZED + "cost: {file: nothing.csv}", "4:7", "no file 'nothing.csv'"),
    (SIZED + "cost: {file: c.xlsx}", "4:7", "as CSV"),
    (SIZED + "cost: 1\nactions: [up, dwon]", "5:15", "Did you mean 'down'"),
    (SIZED + "cost: 1\nslip: {forward: 0.8, left: 0.1}", "5:7", "sum to 0.9"),
    (SIZED + "cost: 1\nslip: 20", "5:7", "from 0 to 1"),
    (SIZED + "cost: 1\nwind: [1, 2, 3]", "5:7", "2 columns"),
    (SIZED + "cost: 1\ncells: [{at: [2, 0]}]", "5:15", "from 0 to 1"),
    (SIZED + "cost: 1\nsolver: {method: value}", "5:18", "unknown method"),
    (LINE + "terminal: [2]\ncost: {final: x}", "5:15", "state 2, which is terminal"),
    (LINE + "cost: {final: -inf}", "4:15", "infinitely good"),
    (LINE + "cost: {1: 1, 1.0: 2}", "4:14", "given twice"),
    (LINE + "cost: 1\nactions: [0.5]", "5:11", "whole number"),
    (LINE + "cost: 1\nnoise: {0: 1.5, 1: -0.5}", "5:8", "-0.5"),
    (MDP + "  a: {go: {cost: 1, to: {a: 0.9, b: 0.9}}}\nterminal: b", "4:25", "'go' in state 'a' sum to 1.8"),
    (MDP + "  cool: {go: {cost: 1, to: col}}", "4:28", "Did you mean 'cool'"),
    (MDP + "  a: {go: {cost: 1}}", "4:11", "'to' is missing"),
    (MDP + "  a: {go: {cots: 1, to: a}}", "4:12", "Did you mean 'cost'"),
    (MDP + "  a: {cost: 1, to: a}", "4:7", "an action's name"),
    (MDP + "  a:", "4:3", "offers no action"),
    (MDP + "  a: {go: {cost: 1, to: a}}\nterminal: [a]", "4:3", "is terminal"),
    (MDP + "  a: {x: {cost: 1, to: a}, y: {reward: 1, to: a}}", "4:32", "speaks of 'cost'"),
    (MDP + "  a: {x: {cost: 1, to: a}}\nreward: 1", "5:1", "speak of 'cost'"),
    ((MDP + "  é: {x: {cost: 1, to: é}}").encode("cp1252"), "4:3", "UTF-8"),
    # The stated limits.
    ("kind: " + "[" * 40 + "]" * 40, "1:38", "32 levels"),
    ("kind: " + "[" * 100_000, "1:1006", "32 levels"),
    ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40)), "32:12", "32 levels"),
    ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)), "8:10", "aliases"),
    ("a: &a [*a]", "1:8", "alias"),
    (GRID + "params:\n a0: 1\n" + "".join(f" a{n + 1}: [{f'a{n},' * 99}]\n" for n in range(9)), "9:6", "limit"),
    (GRID + "size: [1000000, 1000000]", "4:1", "1,000,000,000,000 states"),
    ("kind: line\ngamma: 1\ncost: 1\nstates: 1e6\nactions: 0..1e6", "4:9", "too large"),
    (GRID + "horizon: 1e12", "4:10", "100,000,000"),
]


@pytest.mark.parametrize(("text", "place", "words"), MISTAKES, ids=[words for *_, words in MISTAKES])
def test_mistake(refusal, text, place, words):
    message = refusal(text)
    assert message.startswith(f"p.yaml:{place}: ")
    assert words in message


def test_several_mistakes_are_reported_together(refusal):
    message = refusal("kind: grid\ngama: 1\nblocked: bounce\nlegend: {A: {wal: true}}")
    assert re.findall(r"p.yaml:(\d)", message) == ["2", "3", "4"]


def test_setting_an_unknown_param(refusal):
    assert "Did you mean 'living'" in refusal(GRID + "params: {living: 1}", params={"livng": "2"})


def test_a_model_too_large_for_the_memory(refusal, monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 2**30)
    assert "there is 1.0 GiB" in refusal(GRID + "size: [5000, 5000]")


def test_a_file_that_is_too_large(cli, tmp_path):
    with (tmp_path / "p.yaml").open("wb") as file:
        file.truncate(limits.PROBLEM_FILE_BYTES + 1)
    assert "64 MiB" in cli("run p.yaml").err


NAMING_A_FILE = [
    SIZED + "cost: {file: %s}",
    GRID + "map: {file: %s}",
    "kind: mdp\ngamma: 1\nsource: {file: %s}",
]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("name", ["pipe.csv", "pipe.npy", "pipe.npz"])
@pytest.mark.parametrize("text", NAMING_A_FILE)
def test_a_pipe_is_not_waited_for(refusal, tmp_path, text, name):
    os.mkfifo(tmp_path / name)
    assert "not an ordinary file" in refusal(text % name)


@pytest.mark.parametrize("name", ["notes", "link.csv"])
@pytest.mark.parametrize("text", NAMING_A_FILE)
def test_a_file_that_is_not_data_is_not_quoted(cli, tmp_path, text, name):
    (tmp_path / "link.csv").symlink_to("notes")
    finished = cli("run p.yaml", {"p.yaml": text % name, "notes": "1 QZQZ\n2 QZQZ\n"})
    assert finished.status == 2
    assert "Q" not in finished.err


PIECES = [
    *"[]{},:#-'\"|&*!~ \n",
    "",
    "0",
    "-1",
    "1e400",
    "1e-400",
    "inf",
    "-inf",
    "nan",
    ".5",
    "0..3",
    "[]",
    "{}",
    "[[1]]",
]
PIECES += ["{file: c.csv}", "{a: 1}", "[a, b]", "null", "true", "x", "row", "T", "gamma", "start", "é", "'a'", "1/0"]


def mangled(text, chance):
    """A few words replaced by something else, or by another word of the text."""
    words = (
        re.findall(r"[\w.]+|\{[^{}\n]*\}|\[[^\[\]\n]*\]|.|\n", text)
        if chance.random() < 0.5
        else re.findall(r"[\w.]+|.|\n", text)
    )
    solid = [index for index, word in enumerate(words) if word.strip(" \n:,")]
    for index in chance.sample(solid, chance.randint(1, 2)):
        words[index] = chance.choice(PIECES if chance.random() < 0.7 else words)
    return "".join(words)


EVERYTHING = [
    SIZED + "params: {p: 0.5, m: {up: 1}}\nhorizon: 2\nwind: [0, 1]\nslip: {left: p, stay: p}\nstart: [0, 0]\n"
    "cells: [{at: [1, 1], jump: [0, 1]}]\ncost: {step: {[0, 1]: 2}, move: m, bump: row, final: [[1, 2], [3, 4]]}",
    LINE + "noise: {0: 1/2, 1: 1/2}\nterminal: [0..1]\ncost: {enter: [1, 2, 3]}\nsolver: {tol: 1, init: 0}",
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_ROUNDS", 1))))
def test_mangled_files_give_a_model_or_a_located_error(tmp_path, seed):
    chance = random.Random(seed)
    names = ["grid4x4", "line4", "grid4x3", "cliff", "teleport", "recycling", "machine"]
    texts = [
        re.sub(r"(?m)^#.*\n| +# [a-z].*", "", bundled()[name].read_text("utf-8")) for name in names
    ] + 2 * EVERYTHING
    built = 0
    for text in [mangled(text, chance) for text in texts * 80]:
        try:
            mdp = read_problem(Source("p.yaml", text, folder=tmp_path)).build().mdp
        except InputError as error:
            assert error.place and error.place.line, text
        else:
            built += 1
            assert mdp.probability.sum() == pytest.approx(mdp.n_pairs), text
    assert built > 20


def test_mappings_made_of_each_other_are_limited(refusal):
    params = "".join(f"  m{i + 1}: {{a: m{i}, b: m{i}, c: m{i}}}\n" for i in range(30))
    assert "which is the limit" in refusal(f"kind: line\nstates: 2\ngamma: 0.5\ncost: 1\nparams:\n  m0: 1\n{params}")
