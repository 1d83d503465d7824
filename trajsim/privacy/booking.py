"""One release's entry in the ledger. It keeps the noisy tables until the folder is whole."""

import numpy as np

from trajsim._support import Floats, TrajsimError
from trajsim.privacy.ledger import Ledger, enter_charge, now
from trajsim.privacy.options import ReleaseOptions
from trajsim.privacy.tables import Measurements
from trajsim.privacy.totals import Measure

_UNFINISHED = "unfinished"


class Booking:
    """Charges a release, or takes up an unfinished one that was charged for the same request.

    Args:
        ledger: The ledger.
        terms: The options of the release.
        request: A checksum of the data and of all that decides what is measured.
        recipient: Who gets the release.
        output: Its folder.
    """

    def __init__(self, ledger: Ledger, terms: ReleaseOptions, request: str, *, recipient: str, output: str) -> None:
        assert terms.epsilon
        self._ledger = ledger
        self._recipient = recipient
        self._output = output
        with ledger.transaction(create=True) as database:
            find = "SELECT rowid, rho FROM releases WHERE request = ? AND state = ?"
            earlier = database.execute(find, (request, _UNFINISHED)).fetchone()
            self.is_resumed = earlier is not None
            if earlier is None:
                rho = ledger.charge_in(
                    database,
                    unit=terms.unit,
                    epsilon=terms.epsilon,
                    delta=terms.delta,
                    budget=terms.budget,
                    note=f"release to {output}",
                )
                row = (now(), terms.epsilon, rho, recipient, output, _UNFINISHED, None, request)
                earlier = database.execute("INSERT INTO releases VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid, rho
        self._number: int = earlier[0]
        self.rho: float = earlier[1]

    def keeping(self, measure: Measure) -> Measure:
        """Give a way to `measure` that takes each table from the ledger, and puts it there first if it is new."""

        def kept(name: str, measured: Measurements) -> Floats:
            key = f"{measured.vclass} {name}".strip()
            terms = f"{measured.sensitivities[name]:.9g} {measured.rhos[name]:.9g}"
            find = "SELECT terms, cells FROM noisy_tables WHERE release = ? AND name = ?"
            cells = measure(name, measured).tobytes()  # nobody sees this noise unless it is the one that is kept
            with self._ledger.transaction() as database:
                state = database.execute("SELECT state FROM releases WHERE rowid = ?", (self._number,)).fetchone()[0]
                if state != _UNFINISHED:
                    raise TrajsimError("Another run has just ended this same release; see `trajsim ledger`.")
                row = (self._number, key, terms, cells)
                database.execute("INSERT OR IGNORE INTO noisy_tables VALUES (?, ?, ?, ?)", row)
                stored = database.execute(find, (self._number, key)).fetchone()
            if stored["terms"] != terms or len(stored["cells"]) != len(cells):
                raise TrajsimError("The unfinished release was measured in another way; finish it where it was begun.")
            return np.frombuffer(stored["cells"]).copy()

        return kept

    def refuse(self, share_unused: float) -> None:
        """End the release as mostly noise, and give back the share of its charge that is `share_unused`."""
        self._end("refused", None, refund=self.rho * share_unused)

    def finish(self, sha256: str) -> None:
        """End the release as made, with the `sha256` of its manifest."""
        self._end("released", sha256, refund=0)

    def _end(self, state: str, sha256: str | None, *, refund: float) -> None:
        with self._ledger.transaction() as database:
            update = (
                "UPDATE releases SET state = ?, sha256 = ?, recipient = ?, output = ?, request = NULL "
                "WHERE rowid = ? AND state = ?"
            )
            values = (state, sha256, self._recipient, self._output, self._number, _UNFINISHED)
            if database.execute(update, values).rowcount and refund:
                enter_charge(database, -refund, "refused as mostly noise; only the first look is spent")
            database.execute("DELETE FROM noisy_tables WHERE release = ?", (self._number,))
