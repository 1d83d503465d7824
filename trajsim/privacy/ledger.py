"""The ledger: what has been spent on one data set, across releases and partners.

It is an SQLite file, whose transactions survive a kill and keep two runs apart.
"""

import datetime as dt
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from trajsim._support import PathLike, Report, TrajsimError, existing_file
from trajsim.privacy.noise import epsilon_of, rho_of

FORMAT_VERSION = 1
_APPLICATION_ID = 0x74726A73
_TABLES = (
    "CREATE TABLE terms (unit TEXT NOT NULL, delta REAL NOT NULL)",
    "CREATE TABLE budgets (time TEXT NOT NULL, epsilon REAL NOT NULL, rho REAL NOT NULL, reason TEXT NOT NULL)",
    "CREATE TABLE charges (time TEXT NOT NULL, rho REAL NOT NULL, note TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Ledger:
    """The privacy budget of one data set, and what has been spent of it.

    Args:
        path: The ledger's file. The first charge creates it.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)

    def charge(self, *, unit: str, epsilon: float, delta: float, budget: float | None, note: str) -> float:
        """Charge a release before anything is measured. The first one sets the ledger's unit, delta and budget.

        Args:
            unit: The privacy unit of the release.
            epsilon: What it spends, at `delta`.
            delta: The chance that its guarantee fails.
            budget: The total epsilon that a new ledger allows. By default it is `epsilon`.
            note: What the entry says.

        Returns:
            The charge in zCDP (rho).
        """
        rho = rho_of(epsilon, delta)
        with self._transaction(create=True) as database:
            if not database.execute("SELECT 1 FROM terms").fetchone():
                database.execute("INSERT INTO terms VALUES (?, ?)", (unit, delta))
                self._set_budget(database, epsilon if budget is None else budget, "set by the first release")
            state = self._state(database)
            if unit != state["unit"]:
                raise TrajsimError(f"{self.path} counts by the {state['unit']}; release with `unit={state['unit']!r}`.")
            if budget not in (None, state["budget"]):
                raise TrajsimError(
                    f"The budget in {self.path} is {state['budget']:g}; drop `budget`, or use `Ledger.raise_budget`."
                )
            if state["rho_spent"] + rho > state["rho_budget"]:
                raise TrajsimError(
                    f"This would pass the budget of epsilon {state['budget']:g}, which leaves room for a release of "
                    f"{state['largest_next_release']:g} at delta {state['delta']:g}; ask for less, "
                    "or use `Ledger.raise_budget`."
                )
            database.execute("INSERT INTO charges VALUES (?, ?, ?)", (_now(), rho, note))
        return rho

    def give_back(self, rho: float, note: str) -> None:
        """Refund the part of a charge that was never used on the data.

        Args:
            rho: The amount in zCDP, as `charge` returns it.
            note: Why it is refunded.
        """
        with self._transaction() as database:
            database.execute("INSERT INTO charges VALUES (?, ?, ?)", (_now(), -rho, note))

    def raise_budget(self, epsilon: float, reason: str) -> None:
        """Allow more to be spent in total.

        Args:
            epsilon: The new total, which must be above the present one.
            reason: Why. It is logged, and can't be empty.
        """
        with self._transaction() as database:
            if not reason.strip() or epsilon <= self._state(database)["budget"]:
                raise TrajsimError("A budget can only be raised, and only with a `reason`; correct the request.")
            self._set_budget(database, epsilon, reason)

    def describe(self) -> Report:
        """Report the state of the ledger.

        Returns:
            Its `unit` and `delta`; the `budget`, what is `spent` and the `largest_next_release`, as epsilons; the first
            two in zCDP as well; and every entry, under `budgets` and `charges`.
        """
        with self._transaction() as database:
            entries = {
                name: [dict(row) for row in database.execute(f"SELECT * FROM {name}")]
                for name in ("budgets", "charges")
            }
            return Report({"kind": "ledger", "format": FORMAT_VERSION, **self._state(database), **entries})

    @staticmethod
    def _set_budget(database: sqlite3.Connection, epsilon: float, reason: str) -> None:
        rho = rho_of(epsilon, database.execute("SELECT delta FROM terms").fetchone()[0])
        database.execute("INSERT INTO budgets VALUES (?, ?, ?, ?)", (_now(), epsilon, rho, reason))

    @staticmethod
    def _state(database: sqlite3.Connection) -> dict[str, Any]:
        unit, delta = database.execute("SELECT unit, delta FROM terms").fetchone()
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

    @contextmanager
    def _transaction(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        """Open the file so that all that happens in the block is written, or none of it."""
        try:
            path = self.path if create else existing_file(self.path)
            with closing(sqlite3.connect(path, timeout=120, isolation_level=None)) as database:
                database.row_factory = sqlite3.Row
                database.execute("BEGIN IMMEDIATE")
                if create and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                    for statement in _TABLES:
                        database.execute(statement)
                if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                    raise sqlite3.DatabaseError("it belongs to another program")
                if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                    raise TrajsimError(f"{self.path} has a newer format than this trajsim's; upgrade trajsim.")
                yield database
                database.execute("COMMIT")
        except sqlite3.Error as error:
            raise TrajsimError(
                f"{self.path} can't be used as a ledger ({error}); restore it, or check the path."
            ) from None


def _now() -> str:
    return dt.datetime.now(dt.UTC).isoformat(timespec="seconds")
