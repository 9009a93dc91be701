"""Matrices as people have them."""

import numpy as np
import pytest
from hypothesis import settings
from plants import assert_close, seeds, system
from scipy.linalg import solve_discrete_are

import dpsolve


@pytest.mark.parametrize(
    "written", ["[1 -0.1; 0 1]", "[1, -0.1; 0, 1]", "[1 -1/10; 0 1;]", "[[1 -0.1], [0 1]]", "[1 -0.1;\n  0 1]"]
)
def test_matlab_notation(build, written):
    step = build(f"kind: lqr\nA: {written}\nB: [0; 2]\nQ: {{diag: [3 4]}}\nR: [[1 -0.5]]").stage(0)
    assert [part.tolist() for part in step[:4]] == [[[1, -0.1], [0, 1]], [[0], [2]], [[3, 0], [0, 4]], [[0.5]]]


def test_a_spaced_formula_among_spaced_entries_is_refused(refusal):
    assert "[[1, 0.1], [0, 1]]" in refusal("{kind: lqr, A: [1 - 0.1 0; 0 1], B: 1, Q: 1, R: 1}")
    assert "'0 -1' is one formula" in refusal("{kind: lqr, A: [1 0; 0 1], B: [0 -1], Q: 1, R: 1}")


@settings(max_examples=20)
@seeds
def test_costs_and_covariances_made_in_single_precision(random):
    A, B, _, _, _ = system(random, 4, 1, 0.9)
    outputs = random.normal(size=(2, 5)).astype("f4")
    single, double = outputs.T @ (outputs * np.float32(0.3)), 0.3 * outputs.T.astype(float) @ outputs
    Q, R, N = single[:4, :4], single[4:, 4:], single[:4, 4:]
    right = solve_discrete_are(A, B, double[:4, :4], double[4:, 4:], s=double[:4, 4:])
    assert_close(dpsolve.solve(dpsolve.lqr(A, B, Q, R, N=N, W=Q)).P, right, 1e-3)


def test_a_cost_copied_at_four_decimals_is_bad_input_and_a_negative_one_has_no_answer():
    c = np.array([[0.31416, -0.71828, 1.12345]])
    with pytest.raises(dpsolve.InputError, match=r"(?s)Q is slightly indefinite.*rounding"):
        dpsolve.solve(dpsolve.lqr(0.5, 1, (c.T @ c).round(4), 1))
    with pytest.raises(dpsolve.NoAnswerError, match="indefinite"):
        dpsolve.solve(dpsolve.lqr(0.5, 1, np.diag([1, -1e-9]), 1))


def test_a_discount_lets_stabilize_accept_a_constant_state(cli):
    text = "{kind: lqr, gamma: 1/1.05, stabilize: true, A: [[1.05, -1], [0, %s]], B: [-1, 0], Q: 0, R: 1}"
    done = cli("run p.yaml", {"p.yaml": text % 1})
    assert done.status == 0 and "`stabilize` accepts that mode" in done.out
    assert_close(cli("run p.yaml --format json").json["K"], [[-0.05, 1]])
    assert cli("run p.yaml", {"p.yaml": text % 1.01}).status == 3


def test_a_matrix_as_matlab_writes_it_may_be_in_quotes(build):
    assert build("{kind: lqr, A: '[1 0.1; 0 1]', B: 1, Q: 1, R: 1}").stage(0).A.tolist() == [[1, 0.1], [0, 1]]
