import hashlib
import shutil
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest

import trajsim
from commuters import with_people
from trajsim import Ledger, TrajsimError
from trajsim.privacy.noise import rho_of

PERIOD = "2024-05-06..2024-05-08"
CHARGE = (
    "import sys, os, trajsim\n"
    "trajsim.Ledger(sys.argv[1]).charge(unit='trip', epsilon=1, delta=1e-8, budget=None, note='')"
)


def charge(ledger, epsilon, **terms):
    return ledger.charge(**{"unit": "trip", "epsilon": epsilon, "delta": 1e-8, "budget": None, "note": ""} | terms)


def test_releases_add_up_as_zcdp_until_the_budget_is_reached(tmp_path):
    ledger = Ledger(tmp_path / "l")
    for _ in range(3):
        charge(ledger, 1, budget=2)
    assert 1.7 < ledger.describe()["spent"] < 1.8
    with pytest.raises(TrajsimError, match="pass the budget"):
        charge(ledger, 1)
    charge(ledger, ledger.describe()["largest_next_release"])
    assert ledger.describe()["spent"] == pytest.approx(2, abs=0.002)


def test_the_terms_are_fixed_and_raising_is_a_logged_act(cli, tmp_path):
    ledger = Ledger(tmp_path / "l")
    charge(ledger, 1)
    with pytest.raises(TrajsimError, match="counts by the trip"):
        charge(ledger, 0.1, unit="person")
    with pytest.raises(TrajsimError, match="raise_budget"):
        charge(ledger, 1, budget=5)
    assert "--reason" in cli.refusal("ledger", ledger.path, "--raise-to", 3)
    cli("ledger", ledger.path, "--raise-to", 3, "--reason", "board's decision")
    charge(ledger, 2, delta=1e-6)
    books = cli("info", ledger.path)
    assert (books["delta"], books["budgets"][1]["reason"], len(books["charges"])) == (1e-8, "board's decision", 2)


def test_of_several_runs_at_once_only_one_gets_the_budget(tmp_path):
    runs = [
        subprocess.Popen([sys.executable, "-c", CHARGE, tmp_path / "l"], stderr=subprocess.DEVNULL) for _ in range(4)
    ]
    assert sorted(run.wait() for run in runs) == [0, 1, 1, 1]
    assert len(Ledger(tmp_path / "l").describe()["charges"]) == 1


def test_a_charge_survives_a_kill(tmp_path):
    subprocess.run([sys.executable, "-c", CHARGE + "; os._exit(9)", tmp_path / "l"])
    assert Ledger(tmp_path / "l").describe()["spent"] == 1


def test_another_file_is_never_taken_for_an_empty_ledger(tmp_path):
    (tmp_path / "l").write_text("notes")
    with pytest.raises(TrajsimError, match="can't be used as a ledger"):
        charge(Ledger(tmp_path / "l"), 1)
    assert (tmp_path / "l").read_text() == "notes"


def test_an_emptied_ledger_is_refused(tmp_path):
    charge(Ledger(tmp_path / "l"), 1)
    (tmp_path / "l").write_bytes(b"")
    with pytest.raises(TrajsimError, match="is empty, so the record of what was spent is lost"):
        charge(Ledger(tmp_path / "l"), 1)


@pytest.mark.parametrize("advice", [{"unit": "trip"}, {"epsilon": 60}])
def test_the_advice_of_a_refusal_works(all_driven, tmp_path, advice):
    fleet = with_people(all_driven, np.arange(len(all_driven)) % 60)
    terms = {"epsilon": 1, "period": PERIOD, "ledger": tmp_path / "l", "n": 10}
    with pytest.raises(TrajsimError, match="A smaller `unit` would help too, but at a price"):
        trajsim.release(fleet, tmp_path / "out", **terms)
    manifest = trajsim.release(fleet, tmp_path / "out", **terms | advice)
    books = Ledger(tmp_path / "l").describe()
    assert books["spent"] == books["budget"] == manifest["epsilon_spent_so_far"] == manifest["epsilon"]
    looked = 0.03 * rho_of(1, 1e-8) * (4 if "unit" in advice else 1)
    assert manifest["rho"] == pytest.approx(books["rho_budget"] - looked)
    with pytest.raises(TrajsimError, match="counts by the"):
        trajsim.release(fleet, tmp_path / "more", **terms, unit="person-day")


@pytest.mark.parametrize("mishap", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_release_that_is_cut_short_finishes_without_a_second_charge(cli, owned, town_file, tmp_path, mishap):
    owned.save(data := tmp_path / "data.parquet")
    command = ["release", data, "--net", town_file, "--epsilon", 8, "-n", 10, "-o", tmp_path / "out"]
    volumes = []

    def failing(folder, classes, disclosure):
        volumes.append(classes[0].measured.volume)
        raise mishap

    with patch("trajsim.privacy.release.write_folder", failing):
        assert "the same command finishes at no further cost" in cli.refusal(*command)
        cli.refusal(*command)
    assert not (tmp_path / "out").exists()
    assert cli(*command, "--recipient", "the city")["trips_per_day"] == round(volumes[0] / 3) == round(volumes[1] / 3)
    books = cli("ledger", f"{data}.ledger")
    (entry,) = books["releases"]
    assert (len(books["charges"]), books["spent"], entry["recipient"], entry["state"]) == (1, 8, "the city", "released")
    assert entry["sha256"] == hashlib.sha256((tmp_path / "out/manifest.json").read_bytes()).hexdigest()
    assert "pass the budget" in cli.refusal(*command[:-1], tmp_path / "again")


def test_what_is_spent_is_stated_at_each_releases_own_delta(owned, tmp_path):
    terms = {"epsilon": 3, "period": PERIOD, "ledger": tmp_path / "l", "n": 10}
    Ledger(tmp_path / "l").charge(unit="person", epsilon=3, delta=1e-4, budget=10, note="")
    manifest = trajsim.release(owned, tmp_path / "out", delta=1e-10, **terms)
    rho, order = rho_of(3, 1e-4) + rho_of(3, 1e-10), 1 + np.logspace(-3, 4, 5000)
    true = np.min(order * rho + np.log1p(-1 / order) - np.log(1e-10 * order) / (order - 1))
    assert manifest["epsilon_spent_so_far"] == pytest.approx(true, rel=0.001)
    assert true > 1.5 * Ledger(tmp_path / "l").describe()["spent"]


def test_no_refusal_advises_a_budget_that_protects_nobody(tmp_path):
    charge(ledger := Ledger(tmp_path / "l"), 7)
    with pytest.raises(TrajsimError, match=r"ask for less. With it, 10.\d would be spent, which protects next to"):
        charge(ledger, 7)
    ledger.raise_budget(44, "why not")
    assert "protects next to nobody" in ledger.describe()["caution"]


def test_the_officer_gets_a_page_and_can_check_the_folder(cli, owned, town_file, tmp_path):
    owned.save(data := tmp_path / "data.parquet")
    options = ["--epsilon", 2, "--period", PERIOD, "-n", 10, "--recipient", "<the city>", "-o", out := tmp_path / "out"]
    result = cli("release", data, "--net", town_file, *options)
    page = (tmp_path / "out.officer.html").read_text()
    assert result["for_the_officer"] == str(tmp_path / "out.officer.html")
    sha256 = hashlib.sha256((out / "manifest.json").read_bytes()).hexdigest()
    for words in ("one person", "person_id", "88.1% sure", "does not cover", "--check", "&lt;the city&gt;", sha256):
        assert words in page
    shutil.copytree(out, sent := tmp_path / "sent")
    check = ["ledger", f"{data}.ledger", "--check", sent]
    assert cli(*check)["files_checked"] == len(list(out.iterdir()))
    assert "put it elsewhere" in cli.refusal(*check, "--html", sent / "page.html")
    (sent / "trips.csv").write_text("other")
    (sent / ".trajsim-real.csv").write_text("real")
    (sent / "DATASHEET.md").unlink()
    assert "real.csv was added, DATASHEET.md is missing, trips.csv was changed" in cli.refusal(*check)
    (sent / "manifest.json").write_text((out / "manifest.json").read_text().replace('"epsilon": 2', '"epsilon": 1'))
    assert "has no release with the manifest" in cli.refusal(*check)
