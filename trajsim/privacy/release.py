"""`release`: hand the real trips to the curator, charge the ledger, and write the folder from what comes back."""

from pathlib import Path
from typing import Any

from trajsim.errors import TrajsimError
from trajsim.files import PathLike, writing_folder
from trajsim.models.contract import checked_seed
from trajsim.privacy.curator import Curator
from trajsim.privacy.folder import write_folder
from trajsim.privacy.ledger import Ledger
from trajsim.privacy.survey import MostlyNoise, survey
from trajsim.privacy.synthesis import synthesise
from trajsim.privacy.tables import FIRST_LOOK, SHARES, parse_period
from trajsim.privacy.units import Unit
from trajsim.progress import stage
from trajsim.trips import Trips


def release(
    trips: Trips,
    folder: PathLike,
    *,
    epsilon: float,
    ledger: PathLike,
    delta: float = 1e-8,
    unit: Unit = "person",
    period: str | None = None,
    budget: float | None = None,
    n: int | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Write a folder that is (epsilon, delta)-differentially private for one `unit`, and give its manifest.

    `period`, as FROM..TO, is the data's span of dates if that is public. `budget` is the total epsilon that a new
    `ledger` allows; by default, this release's own. `seed` draws the synthetic trips, and never reaches the noise.
    """
    require_apart(folder, ledger)
    if n is not None and n < 1:
        raise TrajsimError("A release needs at least one trip; raise -n.")
    network, seed, days, books = (
        trips.network,
        checked_seed(seed),
        parse_period(period) if period else None,
        Ledger(ledger),
    )
    curator = Curator(trips, network, unit, days)
    with writing_folder(folder) as draft:
        rho = books.charge(unit=unit, epsilon=epsilon, delta=delta, budget=budget, note=f"release to {folder}")
        try:
            with stage("Counting, with noise"):
                known = survey(curator.measure, network, unit, rho, days)
        except MostlyNoise:
            books.give_back(rho * (1 - SHARES[FIRST_LOOK]), "refused as mostly noise; only the first look is spent")
            raise
        terms = {"unit": unit, "epsilon": epsilon, "delta": delta, "rho": rho, "period": period}
        return write_folder(draft, synthesise(known, network, seed), known, terms, n, seed)


def require_apart(folder: PathLike, *private: PathLike | None) -> None:
    """Refuse a folder that holds anything, or that would hold one of the owner's own files."""
    home = Path(folder).resolve()
    if home.exists() and (not home.is_dir() or any(home.iterdir())):
        raise TrajsimError(f"{folder} is not empty, and all of it would go to the partner; name a new folder.")
    for path in private:
        if path and Path(path).resolve().is_relative_to(home):
            raise TrajsimError(f"{path} is not private, and can't lie in the partner's folder; put it elsewhere.")
