import json
import os
import subprocess
import sys

import numpy as np
import pytest
from matplotlib import pyplot
from PIL import Image

import dpsolve
from dpsolve.report import plots

NAMES = r"""
kind: mdp
name: '$\frac{ 100% $'
gamma: 0.5
transitions:
  '$\bad$': {'_a $^$': {reward: 1, to: '$\bad$'}}
"""


def titles(figure):
    return [axes.get_title() for axes in figure.axes if axes.get_title()]


def test_a_grid_has_its_values_arrows_and_errors():
    solution = dpsolve.solve(dpsolve.load("grid4x4"), "vi", trace=True)
    heat, convergence = dpsolve.plot(solution).axes[:2]
    assert np.array_equal(heat.images[0].get_array(), solution.values.reshape(4, 4))
    assert {text.get_text() for text in heat.texts if round(text.get_position()[1]) == 3} >= {"→", "•", "-50.0"}
    lines = {line.get_label(): line.get_ydata() for line in convergence.lines}
    assert lines["γ^k bound"][:3] == pytest.approx([50, 45, 40.5])
    assert (lines["error"] <= np.array(lines["certified bound"]) + 1e-6).all()


def test_the_convergence_of_auto_is_drawn_to_the_answer():
    solution = dpsolve.solve(dpsolve.load("frozenlake"), trace=True)
    k, error = dpsolve.plot(solution).axes[1].lines[0].get_data()
    assert k[-1] == solution.iterations > 20 and error[-1] < 1e-6 < error[20]


def test_a_still_figure_draws_the_iterations_that_show_picks():
    solution = dpsolve.solve(dpsolve.load("grid4x4"), iterations=9, trace=True)
    figure = dpsolve.plot(solution, show="1,2,last")
    assert titles(figure) == ["k = 1", "k = 2", "k = 9"]
    assert np.array_equal(figure.axes[1].images[0].get_array().ravel(), solution.trace[2].values)


def test_q_values_are_triangles_on_the_side_of_their_move_beside_the_path():
    heat, q = dpsolve.plot(dpsolve.solve(dpsolve.load("grid4x3")), q=True).axes[:2]
    assert heat.lines[0].get_xydata().tolist() == [[0, 2], [0, 1], [0, 0], [1, 0], [2, 0], [3, 0]]
    (patches,) = q.collections
    at = {
        tuple(path.vertices[:3].mean(axis=0).round(2)): x
        for path, x in zip(patches.get_paths(), patches.get_array(), strict=True)
    }
    assert (at[0, 1.67], at[0.33, 2]) == pytest.approx((0.7053, 0.6309), abs=1e-4)  # up and right from the start


def test_a_small_mdp_is_a_node_diagram():
    texts = {
        text.get_text(): text.get_color() for text in dpsolve.plot(dpsolve.solve(dpsolve.load("racing"))).axes[0].texts
    }
    assert {"cool\n3.5", "warm\n2.5"} <= texts.keys()
    assert texts["fast (0.5): 2"] == texts["slow (0.5): 1"] != texts["slow: 1"] == texts["fast: -10"]


def test_arrows_of_a_large_grid_point_where_the_policy_goes(tmp_path):
    (tmp_path / "p.yaml").write_text("kind: grid\nsize: [2, 40]\ngamma: 0\nreward: {move: {up: 1}}")
    heat = dpsolve.plot(dpsolve.solve(dpsolve.load(tmp_path / "p.yaml"))).axes[0]
    (arrows,) = heat.collections
    assert heat.yaxis_inverted()
    assert (set(arrows.U), set(np.sign(arrows.V))) == ({0}, {-1})


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (lambda: dpsolve.compare(gamma=[0.5, 0.9]), ["gamma = 0.5", "gamma = 0.9"]),
        (lambda: dpsolve.compare("forest", method=["vi", "pi"]), ["Value", "Policy", "Time to solve"]),
        (
            lambda: dpsolve.compare("forest", method=["vi", "pi"], trace=True),
            ["Value", "Policy", "Convergence", "Time to solve"],
        ),
        (lambda: dpsolve.thresholds("grid4x4", "gamma", 0.2, 0.3), ["0.2 to 0.25", "0.25 to 0.3"]),
        (lambda: dpsolve.turnpike("grid4x4"), ["limit", "By horizon (◀ the limit)"]),
        (lambda: dpsolve.solve(dpsolve.load("line4")), ["Value", "Policy"]),
        (lambda: dpsolve.evaluate(dpsolve.load("grid4x3"), "uniform"), ["given", "optimal", "loss"]),
        (lambda: dpsolve.explain(dpsolve.load("grid4x4"), "3,3"), ["value -50"]),
        (lambda: dpsolve.grade(dpsolve.load("forest"), values=[1, 2, 3]), ["Submissions wrong", "By submission"]),
        (lambda: dpsolve.simulate(dpsolve.load("grid4x3"), runs=1), ["Path", "Reward so far, not discounted"]),
    ],
)
def test_every_result_has_a_figure(result, expected):
    assert titles(dpsolve.plot(result())) == expected


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")])
def test_formats_and_names_that_look_like_formulas(cli, tmp_path, suffix, start):
    assert cli(f"run p.yaml --show none --plot p.{suffix}", {"p.yaml": NAMES}).status == 0
    assert (tmp_path / f"p.{suffix}").read_bytes().startswith(start)


def test_a_gif_has_a_frame_per_iteration(cli, tmp_path):
    cli("run grid4x4 --iterations 2 --plot steps.gif")
    with Image.open(tmp_path / "steps.gif") as gif:
        assert gif.n_frames == 3


def test_a_figure_that_cannot_be_made_is_refused_first(cli, monkeypatch):
    done = cli("run grid4x4 --plot p.doc")
    assert (done.status, done.out, ".png" in done.err) == (2, "", True)
    monkeypatch.setattr(plots, "find_spec", lambda name: None)
    done = cli("run grid4x4 --plot p.png")
    assert (done.status, done.out, "pip install matplotlib" in done.err) == (2, "", True)


def test_the_users_backend_draws_the_figure_and_saving_leaves_pyplot_alone(tmp_path):
    pyplot.switch_backend("svg")
    solution, settings = dpsolve.solve(dpsolve.load("racing")), dict(pyplot.rcParams)
    dpsolve.plot(solution, tmp_path / "racing.gif")
    assert pyplot.get_fignums() == []
    figure = dpsolve.plot(solution)
    assert pyplot.gcf() is figure and figure.canvas.get_default_filetype() == "svg"
    assert dict(pyplot.rcParams) == settings


NOTEBOOK = """
import json, sys
from ipykernel.inprocess import InProcessKernelManager
manager = InProcessKernelManager()
manager.start_kernel()
client, images = manager.client(), []
client.start_channels()
for cell in sys.argv[1:]:
    client.execute(cell)
    images.append(sum("image/png" in message["content"].get("data", {}) for message in client.iopub_channel.get_msgs()))
print(json.dumps(images), file=sys.__stdout__)
"""


def test_a_notebook_shows_each_figure_once():
    pytest.importorskip("ipykernel")
    cells = [
        "import dpsolve; solution = dpsolve.solve(dpsolve.load('racing'))",
        "dpsolve.plot(solution)",
        "figure = dpsolve.plot(solution)",
        "figure",
        "from matplotlib import pyplot; lines = pyplot.plot([1, 2])",  # the user's own figures still show
    ]
    inline = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    done = subprocess.run([sys.executable, "-c", NOTEBOOK, *cells], env=inline, capture_output=True, check=True)
    assert json.loads(done.stdout.splitlines()[-1]) == [0, 1, 1, 1, 1]


def test_the_command_needs_no_backend(tmp_path):
    line = [sys.executable, "-m", "dpsolve", "run", "racing", "--plot", tmp_path / "racing.svg"]
    subprocess.run(line, env=os.environ | {"MPLBACKEND": "not-installed"}, capture_output=True, check=True)
    assert (tmp_path / "racing.svg").read_text().startswith("<?xml")


def test_a_letter_that_the_font_lacks_is_mentioned_once(cli):
    done = cli(
        "run p.yaml --plot p.png", {"p.yaml": "{kind: line, name: 日日, states: 2, actions: [0], gamma: 0.5, cost: 1}"}
    )
    assert done.status == 0 and done.err.startswith("warning: ") and len(done.err.splitlines()) == 1
