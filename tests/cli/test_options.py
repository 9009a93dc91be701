import pytest

from dpsolve.cli.app import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_an_option_with_one_value_cannot_be_given_twice(cli, command):
    done = cli(f"{command} -o a.csv --output=b.csv")
    assert done.status == 2 and "--output takes one value" in done.err


def test_nor_can_a_param_be_set_twice(cli):
    done = cli("run grid4x3 --set living=-1 --set 'living = -2'")
    assert done.status == 2 and "'living' is set twice" in done.err


def test_a_flag_may_be_repeated(cli):
    assert cli("run racing --q --q").status == 0


@pytest.mark.parametrize(("given", "values"), [("-3..-1", [-3, -2, -1]), ("-4..-3,-0.5 -2..-2", [-4, -3, -0.5, -2])])
def test_compare_takes_ranges_of_a_param(cli, given, values):
    done = cli(f"compare grid4x3 --set living={given} --format json")
    assert [run["setting"]["living"] for run in done.json] == values


@pytest.mark.parametrize("given", ["--set living=3..0", "--set living=0..0.5", "--set living=0..99999", "--gamma 0..1"])
def test_a_range_rises_through_whole_numbers(cli, given):
    assert cli(f"compare grid4x3 {given}").status == 2
