"""Maps as people save and paste them."""

import pytest

GRID = "kind: grid\ngamma: 0.5\ncost: 0\n"


def drawn(problem):
    return problem.states.shape, problem.states.cells.tolist(), problem.start, problem.mdp.reward.min()


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("m.txt", "#,#,5\r\nS,.,.\r\n"),
        ("m.txt", "#, #, 5,\nS, ., .,\n"),
        ("m.txt", "2,3\n##5\nS..\n"),
        ("m.txt", "3 2\n# # 5\nS . .\n"),
        ("m.txt", "3\n2\n##5\nS..\n"),
        ("m.txt", "dim: 2 x 3\n##5\nS..\n"),
        ("m.txt", "| # | # | 5 |\n| S | . | . |\n"),
        ("m.csv", '2;3;\n"#";"#";5,0\nS;.;.\n;;\n'),
        ("m.tsv", "#\t#\t5\nS\t.\t.\n"),
    ],
)
def test_a_map_in_a_file(build, name, saved):
    assert drawn(build(GRID + f"map: {{file: {name}}}", {name: saved})) == ((2, 3), [2, 3, 4, 5], 1, -5)


@pytest.mark.parametrize(
    "written",
    [
        "|\n     #  #  5\n    S  .  .",
        "|\n  #,#,5\n  S,.,.",
        "['#, #, 5', 'S, ., .']",
        "|\n   ##5\n   S..\n # a comment",
    ],
)
def test_a_map_in_the_problem_file(build, written):
    assert drawn(build(GRID + f"map: {written}\nactions: [up]")) == ((2, 3), [2, 3, 4, 5], 1, -5)


def test_a_wide_wall_in_a_map_aligned_to_the_right_is_no_comment(build):
    problem = build(GRID + "legend: {'###': {wall: true}}\nmap: |\n    S   8\n  ###   .\n")
    assert problem.states.shape == (2, 2)


def test_a_comma_in_the_legend_is_a_cell_and_size_settles_a_first_row(build):
    assert build(GRID + "legend: {',': {step: 2}}\nmap: ['.,.']").states.shape == (1, 3)
    assert build(GRID + "size: [3, 2]\nmap: ['2 2', '. .', '. .']").states.shape == (3, 2)


def test_an_empty_cell_is_located(refusal):
    assert "p.yaml:6:5: this cell of the map is empty" in refusal(GRID + "map: |\n  S,.,.\n  .,,.")
