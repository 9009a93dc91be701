import pytest


def test_a_gain_costs_what_the_lyapunov_equation_says(cli):
    files = {"p.yaml": "{kind: lqr, A: 1, B: 1, Q: 1, R: 2, start: [2]}"}
    done = cli("evaluate p.yaml --policy 1 --format json", files).json
    assert (done["P"], done["loss"]) == ([[pytest.approx(3)]], pytest.approx(4 * (3 - 2)))
    assert cli("evaluate p.yaml --policy 0.5 --iterations 2 --format json").json["P"] == [[pytest.approx(1.5 * 1.25)]]
    assert cli("evaluate p.yaml --policy 2.5").status == 3
    assert "1 x 2" in cli("evaluate double-integrator --policy 1,2,3").err


@pytest.mark.parametrize("format", ["json", "csv"])
def test_gains_by_stage_read_back(cli, format):
    cli(f"run tracking -o best.{format}")
    assert cli(f"evaluate tracking --policy best.{format} --format json").json["loss"] == 0
    assert cli(f"grade tracking --values best.{format} --policy best.{format} --within 1e-9").status == 0
