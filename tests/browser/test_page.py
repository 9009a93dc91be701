"""The HTML page in a real browser. `make browser` runs these; they need Playwright, and Chromium on the PATH."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
HOSTILE = ["</script><script>window.ran=1</script>", "<img src=x onerror=window.ran=1>", "<!--<script>", "__proto__"]
GRID = "kind: grid\nsize: [200, 300]\ngamma: 0.9\nslip: 0.2\ncost: row + col"
FORBIDDEN = """
kind: system
horizon: 2
states: {x: 0..2}
actions: {u: [0, 1]}
next: {x: "min(x + u, 2)"}
cost: {step: u * (t + 1), final: inf if x < 2 else 0}
"""


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "Install chromium, or give its path in the variable CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def opened(browser, cli, tmp_path):
    """Opens the page of a command line. Any message in the console, or request but for the page, fails the test."""
    faults, contexts, path = [], [], tmp_path / "page.html"

    def open_page(line, files=None, viewport=DESKTOP, **settings):
        done = cli(f"{line} -o page.html", files)
        assert done.status == 0, done.err
        contexts.append(browser.new_context(viewport=viewport, offline=True, **settings))
        page = contexts[-1].new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def values(page):
    return [float(text) for text in page.locator(".state .value").all_inner_texts()]


def test_buttons_and_the_slider_step_through_the_iterations(opened):
    page = opened("run racing")
    assert values(page) == [0, 0, 0]
    page.get_by_label("Next step").click()
    assert values(page) == [2, 1, 0]
    assert page.locator(".state .action").all_inner_texts() == ["fast", "slow", "(end)"]
    page.get_by_role("slider").fill("2")
    assert values(page) == [2.75, 1.75, 0]
    page.get_by_label("Last step").click()
    assert values(page) == [3.5, 2.5, 0]
    expect(page.locator(".step")).to_contain_text("the optimal values")
    page.get_by_label("First step").click()
    page.get_by_label("Previous step").click()
    assert values(page) == [0, 0, 0]


def test_keys_take_one_step_each_wherever_the_focus_is(opened):
    page = opened("run line4")
    page.keyboard.press("ArrowRight")
    assert values(page) == [0, 1, -9, -10]
    page.get_by_role("slider").focus()
    page.keyboard.press("ArrowRight")
    assert values(page) == [0, -8, -9, -10]
    for key, first in [("End", -7), ("ArrowLeft", 0), ("End", -7), ("Home", 0)]:
        page.keyboard.press(key)
        assert values(page)[0] == first
    assert values(page)[1] == 10


def test_playing_stops_at_the_end_and_space_pauses(opened):
    page = opened("run line4")
    page.clock.install()
    page.get_by_role("button", name="Play").click()
    page.keyboard.press("Space")
    page.clock.run_for(10_000)
    expect(page.locator(".step")).to_contain_text("k = 0")
    page.keyboard.press("Space")
    page.clock.run_for(10_000)
    expect(page.locator(".step")).to_contain_text("k = 3")
    expect(page.locator("#play")).to_have_text("Play")


@pytest.mark.parametrize(
    ("problem", "state", "k"),
    [("grid4x3", "0,2", 3), ("racing", "warm", 2), ("inventory", "1", 2), ("p.yaml", "0", 2)],
)
def test_a_click_writes_out_the_backup_that_explain_gives(opened, cli, problem, state, k):
    page = opened(f"run {problem}", {"p.yaml": FORBIDDEN})
    page.get_by_role("slider").fill(str(k))
    page.get_by_label(f"[{state}]:" if "," in state else f"{state}:", exact=False).first.click()
    explained = cli(f"explain {problem} --state {state} --iterations {k} --format json").json
    written = [text.removeprefix("Q(").split(") = ") for text in page.locator(".sum b").all_inner_texts()]
    assert written
    for (name, q), terms in zip(written, page.locator(".sum").all(), strict=True):
        assert float(q) == pytest.approx(float(explained["q"][name]), rel=1e-5)
        total = sum(float(text.removeprefix("= ")) for text in terms.locator("td:last-child").all_inner_texts())
        assert total == pytest.approx(float(q), rel=1e-4, abs=1e-5)
    result = page.locator(".result").inner_text()
    assert float(result.rpartition("= ")[2]) == pytest.approx(explained["value"], rel=1e-5)
    page.keyboard.press("Escape")
    expect(page.locator(".sum")).to_have_count(0)


def test_a_random_policy_averages_its_actions(opened):
    page = opened("evaluate corners --policy uniform --iterations 3")
    page.get_by_role("slider").fill("2")
    page.locator(".state").nth(1).click()
    expect(page.locator(".result")).to_contain_text("0.25 × (-2)")
    expect(page.locator(".result")).to_contain_text("= -1.75")  # Sutton and Barto, figure 4.1


def test_settings_share_one_slider_and_one_chosen_state(opened):
    page = opened("compare grid4x4 --gamma 0.5 0.9")
    left, right = (picture.bounding_box() for picture in page.locator(".picture").all())
    assert left["y"] == right["y"]
    page.get_by_role("slider").fill("2")
    assert values(page)[15::16] == [-7.5, -9.5]
    page.locator(".state").nth(15).click()
    assert [text[-4:] for text in page.locator(".result").all_inner_texts()] == ["-7.5", "-9.5"]


def test_learning_steps_through_episodes_and_shows_estimates(opened):
    page = opened("learn racing --method q --episodes 30 --steps 20")
    expect(page.locator(".step")).to_have_text("After 0 episodes")
    page.keyboard.press("End")
    page.locator(".state").first.click()
    expect(page.locator(".step")).to_have_text("After 30 episodes")
    expect(page.locator(".backup")).to_contain_text("estimates of Q")
    expect(page.locator("#player")).not_to_contain_text("≤")


def test_a_regulator_steps_through_its_matrices(opened):
    page = opened("run p.yaml", {"p.yaml": "{kind: lqr, A: 1, B: 1, Q: 1, R: 1, horizon: 3}"})
    page.keyboard.press("End")
    assert values(page) == [1.6, 0.6]  # P_k and K_k are ratios of Fibonacci numbers


def test_hostile_names_stay_text(opened):
    rows = "".join(f"  '{name}': {{'{name}': {{cost: 1, to: '{HOSTILE[0]}'}}}}\n" for name in HOSTILE)
    text = f"kind: mdp\nname: '</title>{HOSTILE[1]}'\ngamma: 0.5\ntransitions:\n{rows}"
    page = opened("run p.yaml", {"p.yaml": text})
    page.keyboard.press("End")
    assert page.locator(".state .name").all_text_contents() == HOSTILE
    for button, name in zip(page.locator(".state").all(), HOSTILE, strict=True):
        button.click()
        expect(page.locator(".sum b")).to_have_text(f"Q({name}) = 2")
    assert page.title() == "</title>" + HOSTILE[1]
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)


@pytest.mark.parametrize(
    "line", ["run cliff", "run gambler", "run machine", "run tandem-queue", "compare --gamma 0.5 0.9", "run p.yaml"]
)
def test_a_phone_needs_no_sideways_scrolling(opened, line):
    page = opened(line, {"p.yaml": GRID}, viewport=PHONE)
    page.keyboard.press("End")
    page.locator(".state").nth(2).click()
    expect(page.locator(".sum").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_tables_need_no_script_and_print_without_the_controls(opened):
    page = opened("run grid4x3", java_script_enabled=False)
    expect(page.locator("#player")).to_be_hidden()
    expect(page.get_by_role("cell", name="0.812").last).to_be_visible()
    page = opened("run grid4x3")
    page.emulate_media(media="print")
    expect(page.locator("nav")).to_be_hidden()
    expect(page.locator(".grid")).to_be_visible()
