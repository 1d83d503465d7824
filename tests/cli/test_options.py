"""Every flag of every command works with a valid value, and none is accepted and then ignored.

Each flag is added to each plain run of its command. On at least one it must succeed and change what is printed or
written, by more than an echo of the setting. On the others it must do the same, or be refused by name.
A new flag fails this test until it has a value in `TRIALS`. The inputs are in option_inputs.py.
"""

import re
from fnmatch import fnmatch
from typing import NamedTuple

import click
import pytest

from trajsim._support import INVENTORY
from trajsim.cli import commands


class Trial(NamedTuple):
    """A valid use of a flag. All but the value holds for the run that it is compared with too."""

    value: str = ""
    beside: str = ""  # the flags without which it is refused. It is tried without them too.
    given: str = ""  # the flags under which it has something to act on
    without: str = ""  # the plain run's flags that are left out
    variant: str = ""  # of the inputs, which calls for the flag; see option_inputs.py
    occupied: str = ""  # the outputs in whose place the user has files of their own, as a pattern
    conflict: str = ""  # what a refusal may say in place of the flag's name, as a pattern


NO_TRIPS = "Days of cells can't be driven"
NO_DAYS = "whole days need raw GPS"
OTHER_NETWORK = "made on another network"
TWO_ROUNDS = "--gap 0 --rounds 2"
# A trial is under its flag. One under the command and the flag goes before that, and one under an input before both.
TRIALS = {
    # The city, and the outputs.
    "--net": Trial("{cut_net}", conflict=OTHER_NETWORK),
    "split --net": Trial("{cut_net}", variant="dense", conflict=OTHER_NETWORK),
    "adapt --net": "{slow_net}",
    "{other_logs} --net": "{slow_net}",
    "--vclass": Trial("bus", variant="by bus"),
    "--timezone": "Asia/Kolkata",
    "compare --timezone": Trial("Asia/Kolkata", variant="without geography"),
    "{train} --timezone": Trial("Asia/Kolkata", variant="without geography"),
    "{other_logs} --timezone": Trial("Asia/Kolkata", variant="without a zone"),
    "--output": "{out}/elsewhere", "--html": "{out}/page.html", "--seed": "7", "--scheduler": "{scheduler}",
    "--force": Trial(occupied="*"),
    "evaluate --force": Trial(beside="--html {out}/page.html", occupied="*"),
    "compare --force": Trial(beside="--html {out}/page.html", occupied="*"),
    "release --force": Trial(occupied="*.html"),
    # Reading.
    "--columns": Trial("lon=across,lat=up", variant="renamed"),
    "{counts} --columns": Trial("count=seen", variant="renamed"),
    "{matrix} --columns": Trial("count=seen", variant="renamed"),
    "network --columns": Trial("speed=tempo", variant="renamed"),
    "--classes": Trial("K7=truck", variant="with types"),
    "release --classes": Trial("K7=passenger", variant="with types"),
    "--crs": Trial("EPSG:25833", variant="in metres"),
    "--swap-axes": Trial(variant="swapped"),
    "--clock-zone": Trial("UTC", variant="without a zone"),
    "--date-order": Trial("day-first", variant="day first"),
    "--time-of-day": Trial("seconds", beside="--clock-zone Europe/Berlin", variant="in seconds"),
    "--encoding": Trial("cp500", variant="in EBCDIC"),
    "--detectors": Trial("{detectors}", variant="of loops"),
    "--sites": Trial("{sites}", variant="by sites"), "--where": "begin=08:00", "--every-row": "vclass=truck",
    "--directions": Trial("1=along,2=against", variant="with codes"), "--missing": Trial("999", variant="with a fault"),
    "--day-names": Trial("7=sun", variant="with numbered days"), "--decimal": Trial("point", variant="with a point"),
    "--count-unit": Trial("per-hour", variant="by quarters"), "--speed-unit": Trial("mph", variant="with speeds"),
    "--time-unit": Trial("minutes", variant="by minutes"), "--labelled-by": Trial("end", variant="by lone times"),
    "--date-format": Trial("%y%m%d", variant="with short dates"), "--repeats": Trial("add", variant="twice"),
    "--no-screening": Trial(variant="with an odd day"),
    "--per-file": "{counts} --missing=70", "{matrix} --per-file": "{matrix} --missing=7",
    "counts --weekend": Trial("mon", variant="without a zone"), "counts --timezone": Trial("UTC", variant="in UTC"),
    "matrix --weekend": Trial("mon", variant="without a zone"), "matrix --timezone": Trial("UTC", variant="in UTC"),
    "counts --holidays": Trial("2024-05-06", variant="without a zone"),
    "matrix --holidays": Trial("2024-05-06", variant="without a zone"),
    "counts --net": Trial("{cut_net}", variant="at the cut"), "matrix --zones": "{other_zones}",
    "matrix --zone-column": Trial("lower", beside="--zones {polygons}"),
    "{counts} --clock-zone": Trial("Europe/London", variant="without a zone"), "matrix --net": "{cut_net}",
    "matrix --clock-zone": Trial("UTC", given="--timezone Europe/Berlin", variant="without a zone"),
    "--sidewalks": "", "--overpass-url": "http://127.0.0.1:{port}", "--nominatim-url": "http://127.0.0.1:{port}",
    # Matching, and days.
    "--radius": "12", "--stop": "60", "--with-empty-cabs": Trial(variant="with fares"),
    "--keep-poor": Trial(variant="poor"), "match --unit": Trial("person-day", variant="at midnight"),
    "--cell": "300", "--slot": "30", "--hours": "07:00-19:00", "--most-guessed": "0.1", "--fewest-cells": "3",
    # Training.
    "--model": "logit",
    "{logs} --model": Trial("ts-trajgen", given="--epochs 0.05 --adversarial-rounds 0"),
    "--weekend": "mon", "--holidays": "2024-05-07", "--day-types": "mon,tue-sun", "--logged": "2024-05-01..2024-05-20",
    "--keep-habits": "", "--cluster": "S", "-k": "1", "--epochs": "2", "{training_trips} --epochs": "0.2",
    "--adversarial-rounds": "1",
    # Drawing.
    "-n": "15", "--date": "2024-06-03", "--begin": "08:00", "--end": "08:00", "--scale": "2", "--decode": "best",
    "{counts} --end": "09:00", "compare --date": Trial("2024-06-03", without="-n"),
    "--like": Trial("{few_trips}", without="-n --begin --end"), "--close": "c3-d3,d3-c3,d3-e3,e3-d3",
    "--through": "c3-d3,d3-c3,d3-e3,e3-d3", "--mix": "1,0", "--router": "{logit_model}",
    "--days": Trial(conflict="--net has no effect on .* days"),
    "assign --mix": Trial("1,0", beside="-n 400", variant="of days"),
    "simulate --router": Trial("{model}", beside="--observed-speeds"),
    "simulate --mix": Trial("1,0", beside="-n 400", variant="of days"),
    # Exports.
    "--sumo": Trial(conflict=NO_TRIPS), "--geojson": "", "--csv": "", "--format": Trial("flows", conflict=NO_TRIPS),
    "--csv-rows": Trial("road", beside="--csv"), "--interval": Trial("15", beside="--format flows"),
    "--zones": "{polygons}", "--zone-column": Trial("district", beside="--zones {polygons}"),
    # SUMO.
    "--fleet": "truck=1", "--rerouting-share": "1", "--zero-at": "07:00", "--observed-speeds": "",
    "--sumocfg": "{scenario}", "--log": "{out}/sumo.log", "--order": "2",
    "--simulate": "", "--no-simulate": Trial(without="--no-simulate"),
    "evaluate --fleet": Trial("bicycle=1", beside="--simulate"), "--scheme-sumocfg": "{slow_scenario}",
    "--base-sumocfg": "{slow_scenario}", "compare --simulate": Trial(given="--seeds 2"),
    "compare --no-simulate": Trial(without="--no-simulate", given="--seeds 2"),
    "compare --zones": Trial("{polygons}", given="--scheme-net {slow_net}"),
    "compare --zone-column": Trial("district", beside="--zones {polygons}", given="--scheme-net {slow_net}"),
    "evaluate --sumocfg": Trial("{slow_scenario}", beside="--simulate"), "calibrate --sumocfg": "{slow_scenario}",
    "--no-observed-speeds": Trial(given="--observed-speeds", conflict="--observed-speeds|has no effect"),
    "--under-way": Trial(without="-n", given="--begin 08:00 --end 08:30", conflict="no effect on the fin"),
    "--no-under-way": Trial(without="-n", given="--begin 08:00 --end 08:30 --under-way", conflict="way|the fin"),
    "{counts} --zone-column": Trial("district", beside="--zones {polygons} --od {matrix}"),
    "assign --sumocfg": "{slow_scenario}",
    "--endless": Trial(without="--end -n", given="--scale 0.03 -- --end=120000 --step-length=10"),
    "{few_trips} --endless": Trial(given="-- --end=30000"),
    "--follow": Trial("{news}"),
    "simulate --sites": Trial("{sites}", beside="--follow {news}", variant="by sites"),
    "simulate --columns": Trial("count=seen", beside="--follow {news}", variant="renamed"),
    "simulate --detectors": Trial("{detectors}", beside="--follow {news}", variant="of loops"),
    "simulate --per-file": Trial("{news} --missing=70", beside="--follow {news}"),
    "--mesosim": Trial(beside="--simulate"), "--no-mesosim": Trial(beside="--simulate --mesosim"),
    "calibrate --simulate": Trial(variant="of a quiet hour"),
    "calibrate --no-simulate": Trial(without="--no-simulate", variant="of a quiet hour"),
    "calibrate --mesosim": Trial(beside="--simulate", variant="of a quiet hour"),
    "calibrate --no-mesosim": Trial(beside="--simulate --mesosim", variant="of a quiet hour"),
    "--sumo-rounds": Trial("1", beside="--simulate --sumo-rounds 2", given="--gap 0"),
    "{logit_model} --sumo-rounds": Trial("1", beside="--simulate --sumo-rounds 2", given="--gap 0 -n 100 --end 07:56"),
    "--seeds": "3",
    "compare --sumocfg": "{slow_scenario}",
    "compare --mesosim": Trial(beside="--simulate --seeds 2"),
    "compare --no-mesosim": Trial(beside="--simulate --seeds 2 --mesosim"),
    # Planning. Only a jam makes drivers look for other routes.
    "--od": Trial("{other_matrix}", beside="--zones {zones}"), "--from-net": "{slow_net}",
    "--cut-out": Trial(given="--net {district} --no-cut-out"), "--no-cut-out": Trial(given="--net {district}"),
    "--rounds": Trial("1", given=f"{TWO_ROUNDS} -n 3000"), "--gap": Trial("1", given=f"{TWO_ROUNDS} -n 3000"),
    "{crowd} --rounds": Trial("1", given=TWO_ROUNDS, variant="jammed"),
    "{crowd} --gap": Trial("1", given=TWO_ROUNDS, variant="jammed"),
    "{crowd} --seed": Trial("7", given=TWO_ROUNDS, variant="jammed"),
    "{crowd} --router": Trial("{logit_model}", given=TWO_ROUNDS, variant="jammed"),
    "--growth": "1.5", "--add": "{other_development}",
    "forecast --zones": "{polygons}", "forecast --net": "{slow_net}", "forecast --seed": "7",
    "{development} --columns": Trial("arrivals=seen", variant="renamed"),
    # Junctions.
    "--junction": "a0", "--route": "east=a3-b3,e3-f3", "compare --csv": "{out}/j.csv",
    "evaluate --junction": Trial("a0", beside="--simulate --seeds 1"),
    "evaluate --seeds": Trial("2", beside="--simulate"),
    "evaluate --route": Trial("east=a3-b3,e3-f3", beside="--simulate --seeds 1"),
    "evaluate --csv": Trial("{out}/j.csv", beside="--simulate --seeds 1"),
    # Scores.
    "--counts": Trial("{other_counts}", conflict="no effect on a validation against counts"),
    "--real": Trial("{holdout}", conflict=NO_DAYS), "{day_model_alone} --real": "{other_people}",
    "--train": Trial("{train}", conflict=NO_DAYS), "{train} --train": "{logs}", "--holdout": "{other_logs}",
    "{other_logs} --holdout": "{holdout}", "{other_people} --holdout": "{people}",
    "{other_people} --train": "{fewer_people}",
    "--second": "{second}", "{generated} --second": Trial("{second}", given="--real {some_trips}"),
    "--utility": "", "--no-utility": Trial(without="--no-utility"), "--scheme-net": "{slow_net}",
    "--tours": Trial(variant="of whole vehicles", conflict="has no tours"),
    # Privacy.
    "--unit": "trip", "--share": "0.5", "--epsilon": "80", "--delta": "1e-5", "--period": "2024-05-06..2024-05-07",
    "--ledger": "{out}/other.ledger", "--budget": Trial("100", given="--epsilon 80"), "--report": "{out}/page.html",
    "--recipient": "Mitte", "--dry-run": Trial(given="--people 5000"),
    "--people": Trial("9000", beside="--dry-run --people 5000"),
    "--releases": Trial("3", beside="--dry-run --people 5000"), "release --zones": "{zones}",
    "--check": "{released}", "ledger --html": Trial("{out}/page.html", beside="--check {released}"),
    "ledger --force": Trial(beside="--check {released} --html {out}/page.html", occupied="*.html"),
    "--raise-to": Trial("9", given="--raise-to 5 --reason audit"), "--reason": Trial("audit", beside="--raise-to 9"),
}  # fmt: skip

LIFT_A_REFUSAL = ("--force", "--keep-poor")
# These are not run at all.
NOT_RUN = {
    "--gui": "It needs a display.",
    "--device": "Only cuda differs from the default, and that needs a GPU; see models/test_devices.py.",
    "--port": "See test_it_joins_a_waiting_sumo_beside_another_client in live/test_simulate.py.",
}
# A model has its own time zone, so here the flag can only confirm that one, and any other is refused.
ONLY_CONFIRMS = [("generate", "--timezone")]
# These need a server that no plain run has, so here they need only be refused.
SHOWN_ELSEWHERE = {
    "--order": NOT_RUN["--port"],
    "--overpass-url": "See test_a_place_or_a_box_is_downloaded in readers/test_maps.py.",
    "--nominatim-url": "See test_a_place_or_a_box_is_downloaded in readers/test_maps.py.",
}

RELEASE = "--net {net} --epsilon 100 -n 20 --period 2024-05-06..2024-05-08 --ledger {out}/new.ledger -o {out}/partner"
# A plain run spells out the switches that only confirm what it does anyway, as `--days` does for a file of days.
PLAIN = [
    "match {gps} --net {net} -o {out}/t",
    "match {logs} --net {net} -o {out}/t",
    "match {cabs} --net {net} -o {out}/t",
    "match {routes} --net {net} -o {out}/t",
    "match {trips} --net {net} -o {out}/t",
    "days {people} -o {out}/d",
    "days {days} -o {out}/d",
    "train {logs} --net {net} --model logit -o {out}/m",
    "train {training_trips} --net {net} --epochs 0.05 --adversarial-rounds 0 --device cpu -o {out}/m",
    "train {days} --model csgan -k 2 --epochs 1 --adversarial-rounds 0 --device cpu -o {out}/m",
    "train {people} --slot 120 --model csgan -k 2 --epochs 1 --adversarial-rounds 0 --device cpu -o {out}/m",
    "adapt {logit_model} --net {cut_net} -o {out}/m",
    "adapt {some_trips} --from-net {net} --net {cut_net} -o {out}/t",
    "counts {counts} --net {net} -o {out}/c.csv",
    "matrix {matrix} --zones {zones} -o {out}/od.csv",
    "calibrate {logit_model} --counts {counts} --no-simulate -o {out}/m",
    "calibrate --net {net} --od {matrix} --zones {zones} -o {out}/m",
    "forecast {logit_model} --add {development} -o {out}/m",
    "evaluate {logit_model} --counts {counts} --no-simulate",
    "evaluate {few_trips} --net {net} --counts {counts} --no-simulate",
    "export {some_trips} --net {net} --format od --zones {zones} -o {out}",
    "assign {logit_model} -n 20 --begin 07:55 --end 08:05 --gap 1 --no-simulate -o {out}/t",
    "assign {crowd} --net {net} --gap 1 --no-simulate -o {out}/t",
    "compare {logit_model} {logit_model} --scheme-net {cut_net} -n 40 --begin 07:55 --end 08:05 --no-simulate",
    "compare {few_trips} {slowed} --net {net} --no-simulate",
    "generate {model} -n 50 -o {out}/t",
    "generate {day_model} -n 20 -o {out}/t",
    "generate {day_model_alone} -n 20 --days -o {out}/t",
    "generate {day_model_alone} --net {net} -n 20 -o {out}/t",
    "export {model} -n 50 --format libcity -o {out}",
    "export {some_trips} --net {net} --csv -o {out}",
    "export {some_trips} --net {net} --sumo -o {out}",
    "export {day_model} -n 20 --csv -o {out}",
    "export {days} --days --csv -o {out}",
    "export {days} --net {net} --csv -o {out}",
    "evaluate {model} --real {some_trips} --no-utility",
    "evaluate {generated} --net {net} --real {logs} --no-utility",
    "evaluate {day_model_alone} --real {people} --utility",
    "evaluate {generated_days} --real {days} --utility",
    "split {trips} --net {net} --seed 1 -o {out}",
    "split {logs} --net {net} --seed 1 -o {out}",
    "split {people} --seed 1 -o {out}",
    "audit {generated} --train {logs} --holdout {other_logs} --net {net}",
    "audit {generated} --train {train} --holdout {holdout} --net {net}",
    "audit {safe_days} --train {people} --holdout {other_people}",
    "release {trips} " + RELEASE,
    "release {logs} " + RELEASE,
    "ledger {out}/old.ledger",
    "network {lines} -o {out}/n.net.xml",
    "network {osm} -o {out}/n.net.xml",
    "simulate {logit_model} -n 20 --begin 07:55 --end 08:05 -- --tripinfo-output={out}/driven.xml",
    "simulate {few_trips} --net {net} -- --tripinfo-output={out}/driven.xml",
    "info {trips}",
    "demo -o {out}",
]


def differ(before, after, flag, value):
    """Whether more has changed than what is printed under the flag's name or with its value."""

    def is_echo(path):
        name = [key for key in path if isinstance(key, str)][-1].replace("_", "-")
        return path[0] == "printed" and (name == flag.lstrip("-") or str(after.facts.get(path)) == value)

    return not all(is_echo(path) for path, _ in before.facts.items() ^ after.facts.items())


def flags_of(name):
    parameters = commands.get_command(None, name).get_params(click.Context(commands))
    flags = [
        flag for each in parameters if isinstance(each, click.Option) for flag in each.opts[-1:] + each.secondary_opts
    ]
    return [flag for flag in flags if flag not in ("--json", "--help")]


def keys_for(plain, flag):
    """Where a flag's trial on a plain run may be in `TRIALS`, in the order of precedence."""
    return [f"{word} {flag}" for word in [*re.findall(r"{\w+}", plain), plain.split()[0]]] + [flag]


def trial_of(plain, flag):
    keys = [key for key in keys_for(plain, flag) if key in TRIALS]
    assert keys, f"{flag} has no valid value in TRIALS."
    trial = TRIALS[keys[0]]
    return trial if isinstance(trial, Trial) else Trial(trial)


def with_flags(line, more):
    """A command line with `more` flags. What follows `--` in either stays last."""
    ours, theirs = zip(*(f" {each} ".partition(" -- ")[::2] for each in (line, more)), strict=True)
    return " ".join(" ".join([*ours, "--" * any(theirs), *theirs]).split())


def files_in_the_way(bench, line, trial):
    """The outputs of a command line that the trial finds occupied."""
    written = [path[1] for path in bench.outcome(line).facts if path[0] == "files"] if trial.occupied else []
    return tuple(name for name in written if fnmatch(name, trial.occupied) and name != INVENTORY)


def verdict(bench, line, flag, trial):
    """Add a flag to a command line. Give "works", "changes", "refused", or what is wrong."""
    users_files = files_in_the_way(bench, line, trial)
    after = bench.outcome(with_flags(line, f"{flag} {trial.value}"), trial.variant, users_files)
    if re.search(r"`[a-z_]+[`=]", after.error):
        return f"a keyword in place of a flag: {after.error}"
    if re.search("|".join(filter(None, [rf"(?<![\w-]){flag}(?![\w-])", trial.conflict])), after.error):
        return "refused"
    before = bench.outcome(line, trial.variant, users_files)
    if after.error:
        companion_is_refused = trial.beside and bench.outcome(line).error
        return "refused" if companion_is_refused else f"another error: {after.error}"
    if flag in LIFT_A_REFUSAL and not before.error:
        return "nothing is refused without it"
    if not differ(before, after, flag, " ".join(bench.words(trial.value))):
        return "ignored"
    return "changes" if after.code else "works"  # a failed audit or a gridlock is a result, but no success


def attempts(plain, flag):
    """The command lines that a flag is added to, for one plain run, each with its trial."""
    trial = trial_of(plain, flag)
    for unwanted in trial.without.split():
        plain = re.sub(rf" {unwanted}( [^- ]\S*)?(?= |$)", "", plain)
    if not trial.value and flag in plain.split():
        return
    line = with_flags(plain, trial.given)
    if trial.beside:
        yield line, trial._replace(beside="", variant="", occupied="")
    yield with_flags(line, trial.beside), trial


COMMANDS = commands.list_commands(None)
FLAGS = [(name, flag) for name in COMMANDS for flag in flags_of(name)]


def test_every_command_has_a_plain_run():
    assert {line.split()[0] for line in PLAIN} == set(COMMANDS)


def test_no_trial_or_exemption_is_left_over():
    keys = {key for name, flag in FLAGS for line in PLAIN if line.split()[0] == name for key in keys_for(line, flag)}
    assert {*TRIALS, *NOT_RUN, *SHOWN_ELSEWHERE} <= keys


@pytest.mark.parametrize("plain", PLAIN, ids=lambda line: re.sub(r"[{}]| -o .*", "", line))
def test_a_plain_run_gives_the_same_each_time(plain, bench):
    """Otherwise any flag would seem to change it."""
    assert not bench.outcome(plain).error
    if " -o " in plain:  # the trial of --force is a second run already
        again = bench.outcome(f"{plain} --force", "", files_in_the_way(bench, plain, trial_of(plain, "--force")))
    else:
        again = bench.run(plain)
    assert again == bench.outcome(plain)


@pytest.mark.parametrize(("name", "flag"), [(name, flag) for name, flag in FLAGS if flag not in NOT_RUN])
def test_a_valid_value_changes_the_result_or_is_refused_by_name(name, flag, bench, request):
    if flag == "--scheduler":
        request.getfixturevalue("cluster")
    verdicts = {
        with_flags(line, f"{flag} {trial.value}"): verdict(bench, line, flag, trial)
        for plain in PLAIN
        if plain.split()[0] == name
        for line, trial in attempts(plain, flag)
    }
    faults = [f"{line}: {each}" for line, each in verdicts.items() if each not in ("works", "changes", "refused")]
    if "works" not in verdicts.values() and flag not in SHOWN_ELSEWHERE and (name, flag) not in ONLY_CONFIRMS:
        faults.append(f"{name} {flag} works on no plain run.")
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)
