import csv
import io
import json
import math
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from dpsolve.report.document import Cell, Heading, Note, Panels, Table, visible
from dpsolve.report.formats import csv as csv_view
from dpsolve.report.formats import html, latex, markdown, terminal, text
from dpsolve.report.formats import json as json_view
from dpsolve.report.formats.columns import CHUNK, column
from dpsolve.report.style import Style

NAMES = [
    *("[bold]a[/bold]", "<script>b</script>", "\x1b[31mred", "\x9b2J", "a|b", "*c*_d_", "`e`", "[f](g)", "&amp;"),
    *("\\input{/none}", "50% #1 $x^2$ ~", "}{", "^^5c", "[1]", "*", "# h", "1. i", "- j", "---", "two\nlines"),
    *("Yagüe", "Łódź ß", "γ λ Σ", "中文", "🙂", "↑↓←→•↖↗↙↘", '"q"', "\u202eevil", "-1.5e-7", "-0.378±0.1877i", "-inf"),
]
AWKWARD = [
    *map(Note, NAMES),
    Heading("<b>_#"),
    Panels([Table([[name, Cell("1", 0.5)] for name in NAMES], ["a&b", "|"], title="$t_", caption="%c")]),
]


class Words(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@settings(max_examples=40)
@given(st.integers(1, 30), st.integers(1, 40), st.integers(1, 3), st.integers(30, 120))
def test_every_number_is_printed_whole_within_the_width(height, width, panels, room):
    numbers = np.arange(panels * height * width).reshape(panels, height, width) ** 2
    tables = [
        Table([[f"row{r}", *(f"{n}.5" for n in row)] for r, row in enumerate(grid)], labels=1) for grid in numbers
    ]
    tables = [table._replace(header=["h"] * (width + 1), title="title") for table in tables]
    page = text.write([Panels(tables) if panels > 1 else tables[0]], Style(width=room))
    assert max(map(len, page.splitlines())) <= room
    assert sorted(map(int, re.findall(r"(\d+)\.5", page))) == numbers.ravel().tolist()


def test_wide_characters_keep_columns_straight():
    page = text.write([Table([["中文", "1"], ["e\u0301", "2"], ["↑→", "3"]], align="lr")], Style())
    assert len({cell_len(line) for line in page.splitlines()}) == 1


def without_colour(page):
    return [line.rstrip() for line in re.sub(r"\x1b\[[\d;]*m", "", page).splitlines()]


@pytest.mark.parametrize("rich_cells", [text.RICH_CELLS, 0])
def test_colour_adds_nothing_but_colour(monkeypatch, rich_cells):
    monkeypatch.setattr(text, "RICH_CELLS", rich_cells)
    coloured, plain = (text.write(AWKWARD, Style(colour=colour)) for colour in (True, False))
    assert "48;5;" in coloured and all(line.isprintable() for line in plain.splitlines())
    assert without_colour(coloured) == plain.splitlines()


@pytest.mark.parametrize("width", [8, 50, 140])
@pytest.mark.parametrize("line", ["run grid4x3 --q --show 1,2", "run job-search --show none", "explain racing"])
def test_a_terminal_shows_the_characters_that_a_pipe_gets(cli, monkeypatch, line, width):
    monkeypatch.setenv("COLUMNS", str(width))
    plain = cli(line).out
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert plain and without_colour(cli(line).out) == plain.splitlines()


def test_rich_draws_a_coloured_page_unless_it_is_very_large(monkeypatch):
    drawn, draw = [], terminal.draw
    monkeypatch.setattr(terminal, "draw", lambda band: drawn.append(len(band.rows)) or draw(band))
    for rows, colour in ((3, True), (4, False), (text.RICH_CELLS + 1, True)):
        text.write([Table([["1"]] * rows)], Style(colour=colour))
    assert drawn == [3]


def test_ascii_is_ascii():
    page = text.write(AWKWARD, Style(ascii=True))
    assert page.isascii() and "^v<>o" in page


def test_names_stay_text_in_html():
    page = Words(html.write(AWKWARD, Style()))
    assert page.tags == {"div", "p", "h4", "b", "small", "table", "tr", "th", "td"}
    assert set(map(visible, NAMES)) <= set(page.texts)


def test_names_stay_text_in_markdown():
    page = Words(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown.write(AWKWARD, Style())))
    assert page.tags == {"p", "h3", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    assert all(page.texts.count(visible(name)) == 2 for name in NAMES if "\n" not in name)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_with_no_package_and_fits_the_page(tmp_path):
    wide = Table([[f"-{r}{c}.25" for c in range(30)] for r in range(60)], title="wide")
    fragment = latex.write([*AWKWARD, *(Note(f"Q({name}) = 1") for name in NAMES), wide], Style())
    (tmp_path / "page.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{fragment}\end{{document}}", "utf-8"
    )
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "page.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout.decode(errors="replace")
    assert r"\uparrow" in fragment and r"\input" not in fragment and r"$-1.5{\times}10^{-7}$" in fragment


def test_latex_sets_a_number_whole_or_not_at_all():
    assert latex.escape("-0.378±0.1877i") == r"$-0.378$$\pm$$0.1877$i"
    assert latex.escape("1.5kg info") == "1.5kg info"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("V_12(cool) = max(2, 1e-7) = 2", r"$V_{12}(\mbox{cool}) = \max(2,\allowbreak 1{\times}10^{-7}) = 2$"),
        ("cost, gamma = 0.9", r"cost, $\gamma = 0.9$"),
        ("V(x) = x'Px and u = -Kx", "$V(x) = x'Px$ and $u = -Kx$"),
        ("0.8 × (-1 + 0.9 × (-2))", r"$0.8 \times (-1 + 0.9 \times (-2))$"),
        ("Q(50% $off) = 1", r"$Q(50\mbox{\%}\ \mbox{\$}\mbox{off}) = 1$"),
        ("plan A - B, x_1 and Norvig's", r"plan A {-} B, x\_1 and Norvig's"),
    ],
)
def test_latex_sets_formulas_as_mathematics_and_names_as_text(text, expected):
    assert " ".join(latex.escape(text).split()) == expected


def read_csv(*columns):
    return list(csv.reader(io.StringIO(b"".join(csv_view.write([columns])).decode())))


def test_csv_keeps_formulas_and_escape_codes_as_text():
    names = ["=1+1", "@a", "+b", "-2+3", " =c", "-2", 'd,"e"', "\x1b[2J", None, 3]
    rows = read_csv(column("=name", names), column("value", np.zeros(len(names))))
    assert [row[0] for row in rows] == [
        "'=name",
        "'=1+1",
        "'@a",
        "'+b",
        "'-2+3",
        "' =c",
        "-2",
        'd,"e"',
        r"\x1b[2J",
        "",
        "3",
    ]


@settings(max_examples=30)
@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_numbers_read_back_exactly(values):
    assert [float(row[0]) for row in read_csv(column("value", np.array(values)))[1:]] == values
    written = json.loads(b"".join(json_view.write({"v": np.array(values)})), parse_constant=int)["v"]
    assert written == [value if math.isfinite(value) else str(value) for value in values]


def test_json_of_nested_lazy_and_long_data():
    long = np.arange(CHUNK + 2)
    data = {
        "a": [{}, [], (1, math.inf, None, NAMES[3])],
        "b": iter([np.eye(2), np.float64(2)]),
        "c": long,
        "d": long[:0],
    }
    written = b"".join(json_view.write(data))
    assert written.isascii()
    expected = {"a": [{}, [], [1, "inf", None, NAMES[3]]], "b": [[[1, 0], [0, 1]], 2], "c": long.tolist(), "d": []}
    assert json.loads(written) == expected
