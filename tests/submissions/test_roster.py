from pathlib import Path

import pytest

import dpsolve

FILES = {
    "p.yaml": "{kind: line, states: 2, gamma: 0.5, params: {c: 1, n: 2}, cost: c}",
    "class/two.csv": "2,2",
    "class/three.csv": "3,3",
}


@pytest.fixture
def mark(cli):
    return lambda roster, options="--format json": cli(
        f"grade p.yaml --roster class/list.csv {options}", FILES | {"class/list.csv": roster}
    )


@pytest.mark.parametrize(
    "roster",
    [
        "name,c,values\nann,1,two.csv\nbob,1.5,three.csv\ncy,1.5,two.csv\n",
        "Week 3;;;\r\n\r\nValues;Student ID;C;Name\r\ntwo.csv;11;1;ann\r\nthree.csv;12;1,5;bob\r\ntwo.csv;13;1,5;cy",
        ",name,c,values\n0,ann,,two.csv\n1,bob,3/2,three.csv\n2,cy,1 + 0.5,two.csv\n".encode("utf-16"),
        "name\tgamma\tvalues\nann\t\ttwo.csv\nbob\t2/3\tthree.csv\ncy\t0.9\ttwo.csv\n",
    ],
)
def test_each_student_is_marked_on_their_own_variant(mark, roster):
    done = mark(roster)
    assert [(one["name"], one["passed"]) for one in done.json["submissions"]] == [
        ("ann", True),
        ("bob", True),
        ("cy", False),
    ]
    assert (done.status, done.err) == (1, "")


def test_a_missing_file_fails_alone(mark):
    done = mark("name,values,policy\nann,two.csv,\nbob,none.csv,\n")
    assert [one["error"][:12] for one in done.json["submissions"]] == ["no policy wa", "there is no "]
    assert "ann: no policy was handed in" in done.err


@pytest.mark.parametrize(
    ("roster", "options", "says"),
    [
        ("name,cc,values\nann,1,two.csv", "", "names no param"),
        ("name,c,c,values\nann,1,2,two.csv", "", "two columns"),
        ("name,c,values\nann,1,5,two.csv", "", "more cells"),
        ("name,c\nann,1", "", "no column 'values'"),
        ("c,values\n1,two.csv", "", "no column 'name'"),
        ("name,c,values\n", "", "no students"),
        ("name,c,values\n,1,two.csv", "", "no name"),
        ("name,gamma,values\nann,2,two.csv", "", "variant of 'ann'"),
        ("name,c,values\nann,1,two.csv", "--set c=2", "both by the roster"),
        ("name,c,values\nann,1,two.csv", "--values two.csv", "Leave out --values"),
        ("name,c,values\nann,1,two.csv", "-o class/two.csv", "two.csv"),
        ("name,c,values\nann,1,two.csv", "-o class/list.csv", "list.csv"),
    ],
)
def test_mistakes_in_the_roster(mark, roster, options, says):
    done = mark(roster, options)
    assert (done.status, done.out) == (2, "") and says in done.err
    assert Path("class/two.csv").read_text() == "2,2"


def test_variants_of_different_sizes_from_python(cli):
    problem = FILES["p.yaml"].replace("states: 2", "states: n")
    cli("--version", FILES | {"p.yaml": problem})
    Path("class/list.csv").write_text("name,n,values\nann,2,two.csv\nbob,3,long.csv")
    Path("class/long.csv").write_text("2,2,9")
    grading = dpsolve.grade("p.yaml", roster="class/list.csv")
    assert [(verdict.variant, verdict.passed) for verdict in grading.verdicts] == [({"n": 2}, True), ({"n": 3}, False)]
    assert "bob (n = 3)" in dpsolve.render(grading)
    assert dpsolve.plot(grading).axes
