import subprocess
import sys

import pytest

from trajsim import Ledger, TrajsimError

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
