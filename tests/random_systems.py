"""Small systems of every shape, from a seed."""

import random

import yaml


def random_system(seed, criterion=None, actions=(1, 3)):
    """The text of a problem file. Some have mistakes: a next state outside its domain, or a formula without a value."""
    draw = random.Random(seed)
    states = {name: draw.randint(1, 4) for name in "xyz"[: draw.randint(1, 3)]}
    continuous = [name for name in states if draw.random() < 0.2]
    file = {"kind": "system"} | (criterion or {"gamma": 0.9})
    file["states"] = {
        name: {"from": 0, "to": top, "points": 3} if name in continuous else f"0..{top}" for name, top in states.items()
    }
    before, whole = [*states], [name for name in states if name not in continuous]
    file["actions"], file["noise"] = {}, {}
    for name in "uv"[: draw.choice([0, 1, 1, 1, 2, 2])]:
        top = draw.randint(*actions)
        file["actions"][name] = draw.choice([f"0..{top}", f"0..min({top}, 1 + {draw.choice(before)})", [0, top]])
        before, whole = [*before, name], [*whole, name]
    names = list(before)
    for name in "def"[: draw.randint(0, 3)]:
        some = draw.choice(names)
        file["noise"][name] = draw.choice(
            [
                {0: 0.25, 1: 0.5, 2: 0.25},
                {"bernoulli": f"1 / (1 + {some})"},
                {"binomial": [f"min(ceil({some}), 3)", 0.3]},
                {"uniform": f"0..min({some}, 2)"},
            ]
        )
        names, whole = [*names, name], [*whole, name]

    def formula(among):
        a, b, c = (draw.choice(among or ["1"]) for _ in range(3))
        return draw.choice([a, a, f"{a} + {b} - {c}", f"max({a} - {b}, 0)", f"({a} if {b} > 1 else {c})", f"{a} * {b}"])

    file["outside"] = draw.choice(["clip", "clip", "clip", "forbid", "error"])
    file["next"] = {
        name: f"0.7 * ({formula(names)})" if name in continuous else formula(whole)
        for name in states
        if draw.random() < 0.9
    }
    parts = [f"{draw.uniform(-2, 2):.2f} * ({formula(among)})" for among in (names, names, before, [*states])]
    parts += draw.choice([[], [], [f"sqrt(1 + {draw.choice(names)} * {before[-1]})"], [f"log({formula(names)})"]])
    if "horizon" in file and draw.random() < 0.5:
        parts.append(f"t * {draw.choice(names)}")
        file["final"] = draw.choice(["x", "-inf if x == 0 else 1"])
    file["reward"] = " + ".join(parts)
    conditions = {"require": before, "exclude": [*states], "terminal": [*states], "end": names}
    for key, among in conditions.items():
        if draw.random() < 0.2:
            relation = "!=" if key == "require" else "=="
            file[key] = f"{draw.choice(among)} + {among[-1]} {relation} {draw.randint(2, 5)}"
    return yaml.safe_dump({key: value for key, value in file.items() if value != {}}, sort_keys=False)
