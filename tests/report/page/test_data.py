"""What the page holds. How it behaves is tested in a browser, in tests/browser."""

import json
import re
from base64 import b64encode
from hashlib import sha256

import pytest

import dpsolve


def tracks(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])["tracks"]


def test_each_sweep_has_its_greedy_arrows_and_the_backup_that_made_it(cli):
    (track,) = tracks(cli("run racing --iterations 2 --format html").out)
    first, second, third = track["frames"]
    assert (first["k"], second["actions"], third["values"]) == (0, ["fast", "slow", "(end)"], ["2.75", "1.75", "0.00"])
    assert [[q for _, q, _ in actions] for actions in third["backup"]["actions"]] == [[2, 2.75], [1.75, -10], []]
    assert dict(zip(track["reached"], third["backup"]["later"], strict=True)) == {"cool": 2, "warm": 1, "overheated": 0}


def test_show_picks_the_frames_and_each_keeps_its_backup(cli):
    (track,) = tracks(cli("run grid4x4 --show 3,7 --format html").out)
    assert [frame["backup"]["makes"] for frame in track["frames"]] == ["V_3", "V_7", "V"]


def test_the_page_gives_the_answer_that_json_does(cli):
    (track,) = tracks(cli("run machine --digits 12 --format html").out)
    assert list(map(float, track["frames"][-1]["values"])) == pytest.approx(
        cli("run machine --format json").json["values"], abs=1e-12
    )


def test_only_the_pages_own_script_may_run(cli):
    text = "{kind: mdp, gamma: 0.5, transitions: {'</script><b>': {a: {cost: 1, to: '</script><b>'}}}}"
    page = cli("run p.yaml --format html", {"p.yaml": text}).out
    (script,) = re.findall(r"(?s)<script>(.*?)</script>", page)
    assert f"script-src 'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'" in page
    assert page.count("</script>") == 2 and tracks(page)[0]["names"] == ["</script><b>"]


@pytest.mark.parametrize("text", ["size: [150, 150], gamma: 0.9", "size: [3, 3], horizon: 3000"])
def test_a_large_problem_gets_a_bounded_page(build, text):
    page = dpsolve.render(dpsolve.solve(build(f"{{kind: grid, {text}, cost: row + col}}")), "html")
    (track,) = tracks(page)
    assert len(page) < 1_000_000 and len(track["frames"]) <= 200 and len(track["names"]) <= 256


def test_a_result_without_steps_has_no_script_and_a_notebook_no_page():
    assert "<script" not in dpsolve.render(dpsolve.explain(dpsolve.load("racing")), "html")
    assert dpsolve.solve(dpsolve.load("racing"))._repr_html_().startswith("<div")
