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
    """The privacy budget of one data set, and what has been spent of it, in the file at `path`."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)

    def charge(self, *, unit: str, epsilon: float, delta: float, budget: float | None, note: str) -> float:
        """Book a release before anything is measured. The first one sets the ledger's unit, delta and budget.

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
        first_budget = epsilon if budget is None else budget
        with self._transaction(create=True) as books:
            if not books.execute("SELECT 1 FROM terms").fetchone():
                books.execute("INSERT INTO terms VALUES (?, ?)", (unit, delta))
                self._set_budget(books, first_budget, "set by the first release")
            state = self._state(books)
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
            books.execute("INSERT INTO charges VALUES (?, ?, ?)", (_now(), rho, note))
        return rho

    def give_back(self, rho: float, note: str) -> None:
        """Return the part `rho` of a charge that was never used on the data, with a `note` of why."""
        with self._transaction() as books:
            books.execute("INSERT INTO charges VALUES (?, ?, ?)", (_now(), -rho, note))

    def raise_budget(self, epsilon: float, reason: str) -> None:
        """Allow a total of `epsilon`, and log the `reason`."""
        with self._transaction() as books:
            if not reason.strip() or epsilon <= self._state(books)["budget"]:
                raise TrajsimError("A budget can only be raised, and only with a `reason`; correct the request.")
            self._set_budget(books, epsilon, reason)

    def describe(self) -> Report:
        """The terms, the totals and every entry."""
        with self._transaction() as books:
            entries = {
                name: [dict(row) for row in books.execute(f"SELECT * FROM {name}")] for name in ("budgets", "charges")
            }
            return Report({"kind": "ledger", "format": FORMAT_VERSION, **self._state(books), **entries})

    @staticmethod
    def _set_budget(books: sqlite3.Connection, epsilon: float, reason: str) -> None:
        rho = rho_of(epsilon, books.execute("SELECT delta FROM terms").fetchone()[0])
        books.execute("INSERT INTO budgets VALUES (?, ?, ?, ?)", (_now(), epsilon, rho, reason))

    @staticmethod
    def _state(books: sqlite3.Connection) -> dict[str, Any]:
        unit, delta = books.execute("SELECT unit, delta FROM terms").fetchone()
        budget, rho = books.execute("SELECT epsilon, rho FROM budgets ORDER BY rowid DESC").fetchone()
        spent = books.execute("SELECT total(rho) FROM charges").fetchone()[0]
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
        """All that happens in the block is written, or none of it."""
        try:
            path = self.path if create else existing_file(self.path)
            with closing(sqlite3.connect(path, timeout=120, isolation_level=None)) as books:
                books.row_factory = sqlite3.Row
                books.execute("BEGIN IMMEDIATE")
                if create and not books.execute("SELECT 1 FROM sqlite_master").fetchone():
                    for statement in _TABLES:
                        books.execute(statement)
                if books.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                    raise sqlite3.DatabaseError("it belongs to another program")
                if books.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                    raise TrajsimError(f"{self.path} has a newer format than this trajsim's; upgrade trajsim.")
                yield books
                books.execute("COMMIT")
        except sqlite3.Error as error:
            raise TrajsimError(
                f"{self.path} can't be used as a ledger ({error}); restore it, or check the path."
            ) from None


def _now() -> str:
    return dt.datetime.now(dt.UTC).isoformat(timespec="seconds")
