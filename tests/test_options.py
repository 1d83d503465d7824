"""Options are checked where they are declared. The SDK's errors name keywords, and the command line's name flags."""

import ast
import dataclasses
import inspect
import pickle
import re
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pytest

import trajsim
import trajsim_sumo
from trajsim import Balance, DrawOptions, Report, TrajsimError
from trajsim.cli import commands

ROOT = Path(__file__).parents[1]
SOURCES = [path for folder in ("trajsim", "exporters", "plugins") for path in (ROOT / folder).rglob("*.py")]
PUBLIC = {name: getattr(package, name) for package in (trajsim, trajsim_sumo) for name in package.__all__}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"n": -1}, "`n` is -1; make it at least 0."),
        ({"n": 2.5}, "`n` is 2.5; make it a whole number."),
        ({"seed": "1"}, "`seed` is '1'; make it a whole number."),
        ({"scale": float("nan")}, "`scale` is nan; make it a number."),
        ({"decode": "worst"}, "`decode` is 'worst'; make it sample or best or two-stage."),
        ({"device": "cpu"}, "`device` is not an option here"),
        ({"mix": [1, 2]}, "`mix` has no effect on a ts-trajgen model; drop it."),
    ],
)
def test_a_bad_keyword_is_named(model, keywords, message):
    with pytest.raises(TrajsimError, match=re.escape(message)):
        model.generate(**keywords)


def test_an_object_and_keywords_are_the_same_options(model):
    options = DrawOptions(n=np.int64(40), seed=1, begin="07:00")
    assert model.generate(options=options, seed=2).to_arrow() == model.generate(40, seed=2, begin="07:00").to_arrow()
    with pytest.raises(dataclasses.FrozenInstanceError):
        options.seed = 2


def test_an_option_need_only_apply_to_one_of_a_commands_inputs(cli, model_file, gps_file, trips_file):
    command = "evaluate", model_file, "--no-utility", "--radius", 12, "--real", trips_file
    assert cli(*command, "--train", gps_file)["input"]["train"]["rows_dropped"]["far from any road"] > 0
    assert "--radius has no effect" in cli.refusal(*command, "--train", trips_file)


def test_a_default_that_an_input_cannot_follow_is_refused_when_it_is_asked_for(
    cli, real_days, trips_file, town_file, tmp_path
):
    real_days.save(tmp_path / "days.parquet")  # of 200 m cells
    assert "--cell has no effect" in cli.refusal("days", tmp_path / "days.parquet", "--cell", 500, "-o", tmp_path / "d")
    assert "--stop has no effect" in cli.refusal(
        "match", trips_file, "--net", town_file, "--stop", 300, "-o", tmp_path / "t"
    )


def test_the_same_mistake_names_a_keyword_in_python_and_a_flag_in_a_command(cli, town_file, tmp_path):
    (tmp_path / "gps.csv").write_text("time,lon,y_pos\n03/06/2024 08:00,13.4,52.5\n")
    command = ["match", tmp_path / "gps.csv", "--net", town_file, "-o", tmp_path / "t.parquet"]
    keywords = {}
    for in_python, in_a_command, keyword, words in [
        ("`columns={'lat': 'NAME'}`", "--columns lat=NAME.", {"columns": {"lat": "y_pos"}}, ["--columns", "lat=y_pos"]),
        (
            "`date_order='day-first'`",
            "--date-order day-first or",
            {"date_order": "day-first"},
            ["--date-order", "day-first"],
        ),
        ("`clock_zone='UTC'`", "--clock-zone UTC.", {"clock_zone": "UTC"}, ["--clock-zone", "UTC"]),
    ]:
        with pytest.raises(TrajsimError, match=re.escape(in_python)):
            trajsim.read_traces(tmp_path / "gps.csv", **keywords)
        assert in_a_command in cli.refusal(*command)
        keywords |= keyword
        command += words
    assert trajsim.read_traces(tmp_path / "gps.csv", **keywords).time_ms.tolist() == [1_717_401_600_000]


def test_a_header_that_says_utc_outweighs_the_citys_zone():
    table = pa.table({"time_utc": ["2024-06-03 08:00"], "lon": [13.4], "lat": [52.5]})
    assert trajsim.read_traces(table, timezone="Europe/Berlin").time_ms.tolist() == [1_717_401_600_000]
    assert trajsim.read_traces(table, clock_zone="Europe/Berlin").time_ms.tolist() == [1_717_394_400_000]


def test_a_network_that_was_edited_is_not_passed_over(cli, model_file, town_file, tmp_path):
    (tmp_path / "same.net.xml").write_text(town_file.read_text().replace("<!--", "<!-- a copy"))
    (tmp_path / "slow.net.xml").write_text(town_file.read_text().replace('speed="20.00"', 'speed="2.00"'))
    command = "export", model_file, "--sumo", "-n", 5, "-o", tmp_path / "out", "--net"
    for name, is_slow in (("slow", True), ("same", False)):
        assert cli(*command, tmp_path / f"{name}.net.xml")["trips"] == 5
        assert (trajsim.read_network(tmp_path / "out" / "network.net.xml.gz").speed == 2).any() == is_slow


def sentences_in(path):
    """The text of each string literal that has several words, docstrings apart."""
    tree = ast.parse(path.read_text("utf-8"))
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    texts = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings)
    return [node.value for node in texts if isinstance(node.value, str) and " " in node.value]


def test_no_message_of_the_sdk_names_a_flag_or_a_keyword_that_does_not_exist():
    context = click.Context(commands)
    parameters = [
        each
        for name in commands.list_commands(context)
        for each in commands.get_command(context, name).get_params(context)
    ]
    flags = {flag for each in parameters if isinstance(each, click.Option) for flag in each.opts}
    keywords = {"csv_rows", "replace_network"}  # options of exporters
    for each in PUBLIC.values():
        if inspect.isfunction(each) or (inspect.isclass(each) and not issubclass(each, Exception)):
            keywords |= set(inspect.signature(each).parameters)
    keywords.add("reason")  # of `Ledger.raise_budget`
    for path in SOURCES:
        if path.parent.name != "cli" and path.name not in (
            "command.py",
            "data_sheet.py",
        ):  # the data sheet shows a command
            text = "\n".join(sentences_in(path))
            assert not flags & set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text)), path
            assert set(re.findall(r"`([a-z_]+)[`=]", text)) <= keywords, path


def public_functions():
    for name, each in PUBLIC.items():
        if inspect.isfunction(each):
            yield name, each
        elif inspect.isclass(each) or inspect.ismodule(each):
            for member, function in inspect.getmembers(each, inspect.isroutine):
                home = getattr(function, "__module__", None) or ""
                ours = home == each.__name__ if inspect.ismodule(each) else home.startswith("trajsim")
                if ours and not member.startswith("_") and not isinstance(getattr(each, member), property):
                    yield f"{name}.{member}", function


def test_each_public_function_says_what_its_parameters_are():
    undocumented = {}
    for name, function in public_functions():
        owner, _, member = name.partition(".")
        texts = [function.__doc__ or ""]
        if member and inspect.isclass(PUBLIC[owner]):
            bases = [*PUBLIC[owner].__mro__, *[trajsim.RouteChoice] * owner.endswith("RouteChoice")]
            texts = [getattr(base, member, None).__doc__ or "" for base in bases if member in vars(base)]
        text = " ".join(texts)
        parameters = set(inspect.signature(function).parameters) - {"self", "cls"}
        missing = {each for each in parameters if not re.search(rf"`{each}`|\b{each}:", text)}
        if missing or not text.strip():
            undocumented[name] = missing
    assert undocumented == {}


def test_every_step_reports_in_one_type_whose_books_balance(
    gps_file, town, model, day_model, real_days, cli, model_file, tmp_path
):
    rows = len(gps_file.read_text().splitlines()) - 1
    matched = trajsim.real_trips(gps_file, town, radius_m=10).report
    assert matched.balances["rows"] == Balance(rows, matched["rows_matched"], matched["rows_dropped"])
    drawn = model.generate(500, close=["c3-d3", "d3-c3", "a0-b0"])
    assert drawn.report.balances["trips"] == Balance(500, len(drawn), drawn.report["left_out"])
    assert min(len(matched["rows_dropped"]), len(drawn.report["left_out"])) > 0
    exported = trajsim.export(drawn, "sumo", tmp_path)
    others = [day_model.generate(20, begin="12:00"), real_days, trajsim.real_trips(tmp_path / "trips.rou.xml", town)]
    assert all(each.report.balances for each in others)
    assert {type(report) for report in [exported, trajsim.info(model_file), *(each.report for each in others)]} == {
        Report
    }
    assert pickle.loads(pickle.dumps(matched)).balances == matched.balances
    printed = cli("generate", model_file, "-n", 9, "-o", tmp_path / "t.parquet")
    assert printed["balance"] == {"trips": {"came_in": 9, "came_out": 9, "left_out": {}}}
    with pytest.raises(AssertionError, match="do not balance"):
        Balance(10, 8, {"lost": 1})
