"""`release`: hand the real trips to the curator, charge the ledger, and write the folder from what comes back."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from trajsim._support import PathLike, Report, TrajsimError, drafting_folder, is_scratch, stage
from trajsim.data import Trips
from trajsim.privacy.curator import Curator
from trajsim.privacy.folder import write_folder
from trajsim.privacy.ledger import Ledger
from trajsim.privacy.options import ReleaseOptions
from trajsim.privacy.survey import MostlyNoise, survey
from trajsim.privacy.synthesis import synthesise
from trajsim.privacy.tables import FIRST_LOOK, SHARES, parse_period


def release(trips: Trips, folder: PathLike, options: ReleaseOptions | None = None, **keywords: Any) -> Report:
    """Write a folder of synthetic trips that is (epsilon, delta)-differentially private for one unit.

    Args:
        trips: The real trips.
        folder: A new or empty folder, for the partner.
        options: The terms of the release.
        **keywords: The same options, one by one; see `ReleaseOptions`. `epsilon` and `ledger` are required.

    Returns:
        The folder's manifest.
    """
    options = ReleaseOptions.of(options, **keywords)
    if options.ledger is None:
        raise TrajsimError("`ledger` is required; name the file that adds up what is spent on this data.")
    require_apart(folder, options.ledger)
    trips = of_one_class(trips)
    network = trips.network
    days = parse_period(options.period) if options.period else None
    ledger = Ledger(options.ledger)
    curator = Curator(trips, network, options.unit, days)
    with drafting_folder(Path(folder)) as (draft, commit):
        rho = ledger.charge(
            unit=options.unit,
            epsilon=options.epsilon,
            delta=options.delta,
            budget=options.budget,
            note=f"release to {folder}",
        )
        try:
            with stage("Counting, with noise"):
                measured = survey(curator.measure, network, options.unit, rho, days)
        except MostlyNoise:
            ledger.give_back(rho * (1 - SHARES[FIRST_LOOK]), "refused as mostly noise; only the first look is spent")
            raise
        manifest = write_folder(draft, synthesise(measured, network, options.seed), measured, options, rho)
        commit(())
    return manifest


def of_one_class(trips: Trips, chosen: str | None = None) -> Trips:
    """Give `trips` on the network of the class that is released: the `chosen` one, or else their only one."""
    if "vclass" not in trips.extras:
        return trips
    classes = sorted(set(trips.vclasses))
    if not chosen and len(classes) > 1:
        raise TrajsimError(
            f"A release has one vehicle class, and these trips have {len(classes)} ({', '.join(classes)}); "
            "release one class at a time, which `vclass` chooses, or make them one with `classes`."
        )
    return replace(trips, network=trips.network.view(chosen or classes[0]))


def require_apart(folder: PathLike, *private: PathLike | None) -> None:
    """Refuse a `folder` that holds anything, or that would hold one of the owner's `private` files."""
    home = Path(folder).resolve()
    if home.exists() and (not home.is_dir() or any(not is_scratch(Path(each.name)) for each in home.iterdir())):
        raise TrajsimError(f"{folder} is not empty, and all of it would go to the partner; name a new folder.")
    for path in private:
        if path and Path(path).resolve().is_relative_to(home):
            raise TrajsimError(f"{path} is not private, and can't lie in the partner's folder; put it elsewhere.")
