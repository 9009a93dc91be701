"""Tables of numbers as people save them."""

import io
import random

import numpy as np
import pytest

from dpsolve.errors import InputError
from dpsolve.io.arrays import read_npy
from dpsolve.io.files import read_source
from dpsolve.io.located import Source
from dpsolve.io.tables.matrix import read_matrix
from dpsolve.io.tables.table import Table

NUMBERS = [[1.5, -2, 0], [1250.5, 0.25, 7]]
CLEAN = "1.5,-2,0\n1250.5,0.25,7\n"


@pytest.fixture
def read(tmp_path):
    def numbers(content, name="t.csv", blanks=False):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        if name.endswith(".npy"):
            return read_npy(tmp_path / name, None)
        return read_matrix(Table(read_source(tmp_path / name)), blanks).numbers(blanks)

    return numbers


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("-", "−"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", "),
        "1,5;-2;0\r\n1250,5;0,25;7\r\n;;\r\n",
        "1,5;-2;0\n1.250,5;0,25;7",
        "1,5\t-2\t0\n1\xa0250,5\t0,25\t7",
        "1,5 -2 0\n1250,5 0,25 7",
        '"1,5",-2,0\n"1250,5","0,25",7',
        '1.5,(2),0\n"1,250.5",25%,7',
        "3/2,-2,0\n1.2505e3,1/4,+7",
        "sep=;\n1.5;-2;0\n1250.5;0.25;7",
        "Costs, by cell\n\n" + CLEAN,
        "Table 1\n" + CLEAN.replace(",", " "),
        "# Exported: 2024-01-02\n# Source: a; b\n" + CLEAN,
        "Coûts;;\n".encode("cp1252") + b"1,5;-2;0\n1250,5;0,25;7",
        "a,b,c\n1.5,-2,0\n\n,,\n1250.5,0.25,7",
        ",1.5,-2,0,\n,1250.5,0.25,7,",
        ",a,b,c\ntop,1.5,-2,0\nbottom,1250.5,0.25,7",
        ",0,1,2\n0,1.5,-2,0\n1,1250.5,0.25,7",
        '"","V1","V2","V3"\n"1",1.5,-2,0\n"2",1250.5,0.25,7',
        ",a,b,c\n0,1.5,-2,0\n1,1250.5,0.25,7",
        ",1,2,3\n1,1.5,-2,0\n2,1250.5,0.25,7",
        "3/2,-2,0\n1250.5,¼,７",
        "| a | b | c |\n|---|---|--:|\n| 1.5 | -2 | 0 |\n| 1250.5 | 0.25 | 7 |",
    ],
)
def test_one_table_in_many_forms(read, saved):
    assert read(saved).tolist() == NUMBERS


@pytest.mark.parametrize(
    ("saved", "numbers"),
    [("1,234;5", [1.234, 5]), ("1.234;5", [1.234, 5]), ("1.234;0,5", [1234, 0.5]), ("1,234\t0.5", [1234, 0.5])],
)
def test_other_cells_settle_what_a_mark_means(read, saved, numbers):
    assert read(saved).tolist() == [numbers]


def test_walls_may_be_left_blank(read):
    np.testing.assert_equal(
        read("#,#,#\n#,1,\n2,-,3", blanks=True), [[np.nan] * 3, [np.nan, 1, np.nan], [2, np.nan, 3]]
    )


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("1,2\n3,four", "2:3: 'four' is not a number"),
        ("1,x,3\n4,5,6", "1:3: 'x' is not a number"),
        ("1,2,3\n4,,6", "2:3: a number is missing"),
        ("1,2\n3,1_0", "2:3: '1_0' is not a number"),
        ("1,2,3\n4,5", "2:4: this row has 2 of the table's 3"),
        ("1,234\t5", "1:1: '1,234' may have decimals or thousands"),
        ("1,10⁶", "1:3: '10⁶' is not a number"),
        ("1;1½", "1:3: '1½' is not a number"),
        ("5\n1,000\n", "2:1: the comma splits '1,000'"),
        ('1,"2\n3,4', "1:1: a quote in this row is not closed"),
        ("just words", "no table of numbers"),
    ],
)
def test_mistakes(read, saved, message):
    with pytest.raises(InputError, match=message):
        read(saved)


def test_npy_is_never_unpickled_nor_believed_about_its_size(read):
    pickled, boasting = io.BytesIO(), io.BytesIO()
    np.save(pickled, np.array([{}], object))
    np.lib.format.write_array_header_1_0(boasting, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with pytest.raises(InputError, match="Python objects"):
        read(pickled.getvalue(), "t.npy")
    with pytest.raises(InputError, match="damaged"):
        read(boasting.getvalue(), "t.npy")


def test_random_text_gives_a_table_or_a_located_error():
    chance, tables = random.Random(0), 0
    for _ in range(1500):
        text = "".join(
            chance.choices([*'0011223,,;;\t \n\n\n.-"|#%/()e\0\r−x', "sep=", "nan"], k=chance.randint(0, 12))
        )
        try:
            table = read_matrix(Table(Source("t.csv", text.replace("\r", "\n"))), len(text) % 2).numbers(len(text) % 2)
        except InputError as error:
            assert error.place.line, text
        else:
            tables += 1
            assert table.ndim == 2 and table.size, text
    assert tables > 100
