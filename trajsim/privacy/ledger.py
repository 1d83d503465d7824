"""The ledger: what has been spent on one data set, across releases and partners.

It is an SQLite file, whose transactions survive a kill and keep two runs apart.
"""

import datetime as dt
import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from trajsim._support import PathLike, Report, TrajsimError, existing_file
from trajsim.data import UNITS
from trajsim.privacy.advice import caution
from trajsim.privacy.noise import DEFENSIBLE, epsilon_of, rho_of

FORMAT_VERSION = 1
_APPLICATION_ID = 0x74726A73
_TABLES = (
    "CREATE TABLE terms (unit TEXT NOT NULL, delta REAL NOT NULL)",
    "CREATE TABLE budgets (time TEXT NOT NULL, epsilon REAL NOT NULL, rho REAL NOT NULL, reason TEXT NOT NULL)",
    "CREATE TABLE charges (time TEXT NOT NULL, rho REAL NOT NULL, note TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_LATER_TABLES = (  # a ledger from 0.1.0 lacks these until it is next charged
    "CREATE TABLE IF NOT EXISTS releases (time TEXT NOT NULL, epsilon REAL NOT NULL, rho REAL NOT NULL, "
    "recipient TEXT NOT NULL, output TEXT NOT NULL, state TEXT NOT NULL, sha256 TEXT, request TEXT)",
    "CREATE TABLE IF NOT EXISTS noisy_tables (release INTEGER NOT NULL, name TEXT NOT NULL, terms TEXT NOT NULL, "
    "cells BLOB NOT NULL, PRIMARY KEY (release, name))",
)
_BY_DEFAULT = "that of the first release"
_CARRIED_OVER = "the refused looks, counted again for a smaller unit"
# To leave out part of a unit is to remove that unit and add another, which costs four times as much in zCDP.
_SMALLER_UNIT = 4
_LEAST_LEFT = 0.5  # of its charge, with which a first release goes ahead after refused looks


class Ledger:
    """The privacy budget of one data set, and what has been spent of it.

    Args:
        path: The ledger's file. The first charge creates it.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)

    def charge(self, *, unit: str, epsilon: float, delta: float, budget: float | None, note: str) -> float:
        """Charge a release before anything is measured. The first one sets the ledger's unit, delta and budget.

        While every attempt has been refused as mostly noise, the next may have a smaller unit or a larger epsilon.
        It then gets what those attempts have left of the budget.

        Args:
            unit: The privacy unit of the release.
            epsilon: What it spends, at `delta`.
            delta: The chance that its guarantee fails.
            budget: The total epsilon that a new ledger allows. By default it is `epsilon`.
            note: What the entry says.

        Returns:
            The charge in zCDP (rho).
        """
        with self.transaction(create=True) as database:
            return self.charge_in(database, unit=unit, epsilon=epsilon, delta=delta, budget=budget, note=note)

    def charge_in(
        self, database: sqlite3.Connection, *, unit: str, epsilon: float, delta: float, budget: float | None, note: str
    ) -> float:
        """Do what `charge` does with its `unit`, `epsilon`, `delta`, `budget` and `note`, in an open `database`."""
        rho = rho_of(epsilon, delta)
        if not database.execute("SELECT 1 FROM terms").fetchone():
            database.execute("INSERT INTO terms VALUES (?, ?)", (unit, delta))
            self._set_budget(database, budget or epsilon, "named by the owner" if budget else _BY_DEFAULT)
        elif (looks := _refused_looks(database)) is not None:
            self._reopen_terms(database, looks, unit=unit, epsilon=epsilon, budget=budget)
            state = self._state(database)
            left = state["rho_budget"] - state["rho_spent"]
            if epsilon <= state["budget"] and left >= _LEAST_LEFT * rho:
                rho = min(rho, left)
        state = self._state(database)
        if unit != state["unit"]:
            raise TrajsimError(f"{self.path} counts by the {state['unit']}; release with `unit={state['unit']!r}`.")
        if budget not in (None, state["budget"]):
            raise TrajsimError(
                f"The budget in {self.path} is {state['budget']:g}; drop `budget`, or use `Ledger.raise_budget`."
            )
        if state["rho_spent"] + rho > state["rho_budget"] * (1 + 1e-12):
            total = epsilon_of(state["rho_spent"] + rho, state["delta"])
            beyond = f". With it, {total:.3g} would be spent, which protects next to nobody"
            raise TrajsimError(
                f"This would pass the budget of epsilon {state['budget']:g}, which leaves room for a release of "
                f"{state['largest_next_release']:g} at delta {state['delta']:g}; ask for less"
                f"{', or use `Ledger.raise_budget`' if total <= DEFENSIBLE else beyond}."
            )
        enter_charge(database, rho, note)
        return rho

    def _reopen_terms(
        self, database: sqlite3.Connection, looks: float, *, unit: str, epsilon: float, budget: float | None
    ) -> None:
        """Follow the terms of a new attempt, where nothing but some refused `looks` has been charged."""
        state = self._state(database)
        if unit in UNITS[UNITS.index(state["unit"]) + 1 :]:
            database.execute("UPDATE terms SET unit = ?", (unit,))
            enter_charge(database, _SMALLER_UNIT * looks - state["rho_spent"], _CARRIED_OVER)
        is_default = database.execute("SELECT reason FROM budgets ORDER BY rowid DESC").fetchone()[0] == _BY_DEFAULT
        if is_default and (budget or epsilon > state["budget"]):
            self._set_budget(database, budget or epsilon, "named by the owner" if budget else _BY_DEFAULT)

    def allows_a_smaller_unit(self) -> bool:
        """Tell whether a release by a smaller unit than the ledger's would be charged, at the last one's epsilon."""
        with self.transaction() as database:
            looks = _refused_looks(database)
            state = self._state(database)
        has_room = looks is not None and _SMALLER_UNIT * looks <= (1 - _LEAST_LEFT) * state["rho_budget"]
        return has_room and state["unit"] != UNITS[-1]

    def give_back(self, rho: float, note: str) -> None:
        """Refund the part of a charge that was never used on the data.

        Args:
            rho: The amount in zCDP, as `charge` returns it.
            note: Why it is refunded.
        """
        with self.transaction() as database:
            enter_charge(database, -rho, note)

    def raise_budget(self, epsilon: float, reason: str) -> None:
        """Allow more to be spent in total.

        Args:
            epsilon: The new total, which must be above the present one.
            reason: Why. It is logged, and can't be empty.
        """
        with self.transaction() as database:
            if not reason.strip() or epsilon <= self._state(database)["budget"]:
                raise TrajsimError("A budget can only be raised, and only with a `reason`; correct the request.")
            self._set_budget(database, epsilon, reason)

    def spent_at(self, delta: float) -> float:
        """Give the epsilon that all charges together have spent, at some `delta`."""
        with self.transaction() as database:
            return round(epsilon_of(self._state(database)["rho_spent"], delta), 4)

    def describe(self) -> Report:
        """Report the state of the ledger.

        Returns:
            Its `unit` and `delta`; the `budget`, what is `spent` and the `largest_next_release`, as epsilons; the first
            two in zCDP as well; and every entry, under `budgets`, `charges` and `releases`.
        """
        with self.transaction() as database:
            entries = {
                name: [dict(row) for row in database.execute(f"SELECT * FROM {name}")]
                for name in ("budgets", "charges")
            }
            if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'releases'").fetchone():
                shown = "SELECT time, recipient, epsilon, output, state, sha256 FROM releases"
                entries["releases"] = [dict(row) for row in database.execute(shown)]
            state = self._state(database)
        return Report({"kind": "ledger", "format": FORMAT_VERSION, **state, **caution(state["budget"]), **entries})

    @staticmethod
    def _set_budget(database: sqlite3.Connection, epsilon: float, reason: str) -> None:
        rho = rho_of(epsilon, database.execute("SELECT delta FROM terms").fetchone()[0])
        database.execute("INSERT INTO budgets VALUES (?, ?, ?, ?)", (now(), epsilon, rho, reason))

    def _state(self, database: sqlite3.Connection) -> dict[str, Any]:
        terms = database.execute("SELECT unit, delta FROM terms").fetchone()
        if not terms:
            raise TrajsimError(f"Nothing has been charged to {self.path} yet; make a release first.")
        unit, delta = terms
        budget, rho = database.execute("SELECT epsilon, rho FROM budgets ORDER BY rowid DESC").fetchone()
        spent = database.execute("SELECT total(rho) FROM charges").fetchone()[0]
        return {
            "unit": unit,
            "delta": delta,
            "budget": budget,
            "spent": round(epsilon_of(spent, delta), 4),
            "largest_next_release": int(1000 * epsilon_of(rho - spent, delta)) / 1000,
            "rho_budget": rho,
            "rho_spent": spent,
        }

    def _create(self) -> None:
        """Write a ledger without entries, unless there is a file."""
        with closing(sqlite3.connect(":memory:")) as database:
            for statement in _TABLES:
                database.execute(statement)
            content = database.serialize()
        try:
            with self.path.open("xb") as file:
                file.write(content)
        except FileExistsError:
            return
        except OSError:
            self.path.unlink(missing_ok=True)
            raise

    @contextmanager
    def transaction(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        """Open the file so that all that happens in the block is written, or none of it. `create` makes a new one."""
        if create:
            self._create()
        if self.path.is_file() and not self.path.stat().st_size:
            raise TrajsimError(
                f"{self.path} is empty, so the record of what was spent is lost; restore it from a copy."
            )
        try:
            with closing(sqlite3.connect(existing_file(self.path), timeout=120, isolation_level=None)) as database:
                database.row_factory = sqlite3.Row
                database.execute("BEGIN IMMEDIATE")
                if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                    raise sqlite3.DatabaseError("it belongs to another program")
                if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                    raise TrajsimError(f"{self.path} has a newer format than this trajsim's; upgrade trajsim.")
                for statement in _LATER_TABLES if create else ():
                    database.execute(statement)
                yield database
                database.execute("COMMIT")
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_FULL":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.path)) from None
            raise TrajsimError(
                f"{self.path} can't be used as a ledger ({error}); restore it, or check the path."
            ) from None


def enter_charge(database: sqlite3.Connection, rho: float, note: str) -> None:
    """Write a charge of `rho` with its `note` into an open ledger. A refund is negative."""
    database.execute("INSERT INTO charges VALUES (?, ?, ?)", (now(), rho, note))


def _refused_looks(database: sqlite3.Connection) -> float | None:
    """Give what refused attempts have cost, or None if anything else has been charged."""
    rows = [row["rho"] for row in database.execute("SELECT rho FROM charges WHERE note != ?", (_CARRIED_OVER,))]
    return float(sum(rows)) if sum(rho > 0 for rho in rows) == sum(rho < 0 for rho in rows) else None


def now() -> str:
    """Give the time as the ledger writes it."""
    return dt.datetime.now(dt.UTC).isoformat(timespec="seconds")
