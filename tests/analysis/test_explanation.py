import pytest

import dpsolve


def test_a_backup_reads_as_it_is_written_by_hand(cli):
    lines = [" ".join(line.split()) for line in cli("explain racing --state cool --iterations 2").out.splitlines()]
    assert lines[lines.index("Q(fast) = 2.75") + 1 :][:2] == [
        "to cool 0.5 × (2 + 0.5 × 2) = 1.5",
        "to warm 0.5 × (2 + 0.5 × 1) = 1.25",
    ]
    assert lines[-2:] == ["V_2(cool) = max(2, 2.75) = 2.75", "Best action: fast"]


@pytest.mark.parametrize("iterations", [None, 1, 3])
@pytest.mark.parametrize("name", ["grid4x3", "cliff", "line4", "recycling", "inventory", "secretary", "job-search"])
def test_outcomes_add_up_to_q_and_the_best_q_is_what_run_reports(cli, name, iterations):
    stop = f"--iterations {iterations}" * bool(iterations)
    run = cli(f"run {name} {stop} --format json").json
    for index in (0, len(run["states"]) // 3, -1):
        state = run["states"][index]
        state = ",".join(f"{k}={v}" for k, v in state.items()) if isinstance(state, dict) else str(state)
        done = cli(["explain", name, "--state", state, *stop.split(), "--format", "json"]).json
        assert done["backup"] == pytest.approx(run["values"][index], abs=2e-6)
        for action in done["actions"]:
            assert sum(outcome["term"] for outcome in action["outcomes"]) == pytest.approx(action["q"])


def test_under_the_average_criterion_the_backup_is_the_gain_plus_the_bias():
    problem = dpsolve.load("machine")
    solution, explanation = dpsolve.solve(problem), dpsolve.explain(problem, problem.states.axes[0].levels[1])
    assert explanation.backup == pytest.approx(solution.gain[1] + solution.values[1], abs=1e-5)


def test_the_backup_of_a_given_policy(cli):
    done = cli("explain corners --state 0,1 --policy uniform --iterations 2").out
    assert "= 0.25 × (-2) + 0.25 × (-2) + 0.25 × (-1) + 0.25 × (-2) = -1.75" in done


def test_long_lists_are_summarised_so_that_they_still_add_up(cli):
    problem = (
        "kind: system\nhorizon: 1\nstates: {x: 0..1}\nactions: {u: 1..30}\nnoise: {w: {uniform: 1..20}}\nreward: u * w"
    )
    done = cli("explain p.yaml --state 0", {"p.yaml": problem}).out
    block = done[done.index("Q(30) = 315") :].split("\n\n")[0].splitlines()[1:]
    assert "10 less likely outcomes" in block[-1]
    assert sum(float(line.split()[-1]) for line in block) == 315
    assert "10 more, from 10.5 to 105" in done
    assert cli("explain p.yaml --state 0 --full").out.count("\nQ(") == 31


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("grid4x3 --state 1,1", "wall"),
        ("grid4x3 --state 5,1", "from 0 to 2"),
        ("grid4x3 --state 2", "row, col"),
        ("racing --state wram", "Did you mean 'warm'?"),
        ("racing --iterations 0", "--iterations 1"),
        ("line4 --state 1 --iterations 4", "horizon is 3"),
        ("grid4x4", "--state"),
    ],
)
def test_mistakes(cli, line, says):
    done = cli(f"explain {line}")
    assert (done.status, says in done.err) == (2, True)


def test_a_method_may_be_named_unless_its_step_is_no_backup(cli):
    assert cli("explain racing --method vi --iterations 2 --format json").json["value"] == 2.75
    assert cli("explain racing --method pi --format json").json["value"] == pytest.approx(3.5)
    assert cli("simulate racing --method lp --format json").json["exact"] == pytest.approx(3.5)
    refused = cli("explain racing --method gs --iterations 2")
    assert refused.status == 2 and "only a sweep of vi" in refused.err


def test_noise_and_next_state_do_not_read_as_a_range(cli):
    assert "demand 2 → 10 " in cli("explain inventory --state 3").out


def test_a_sum_stays_on_one_line_in_latex(cli):
    sums = [line for line in cli("explain inventory --format latex").out.splitlines() if "demand" in line]
    assert sums and all(" & = & $" in line for line in sums)
