"""`release`: hand the real trips to the curator, charge the ledger, and write the folder from what comes back."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from trajsim import __version__
from trajsim._support import PathLike, Report, TrajsimError, checksum, drafting_folder, log, stage
from trajsim.data import DaysOff, Trips
from trajsim.models.demand.calendar import parse_weekend
from trajsim.privacy.booking import Booking
from trajsim.privacy.checks import counted, of_one_class, require_apart, require_public_layout
from trajsim.privacy.curator import Curator
from trajsim.privacy.folder import Disclosure, write_folder
from trajsim.privacy.ledger import Ledger
from trajsim.privacy.noise import rho_of
from trajsim.privacy.options import ReleaseOptions
from trajsim.privacy.survey import measure_all
from trajsim.privacy.synthesis import synthesise
from trajsim.privacy.tables import parse_period
from trajsim.privacy.totals import MostlyNoise, Survey

_KEPT = "The ledger has been charged and keeps the noisy tables, so the same command finishes at no further cost."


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
    with releasing(trips, folder, ReleaseOptions.of(options, **keywords)) as (_, manifest):
        return manifest


@contextmanager
def releasing(trips: Trips, folder: PathLike, options: ReleaseOptions) -> Iterator[tuple[Path, Report]]:
    """Make the release of `trips` under some `options`, and give its draft and its manifest.

    The draft becomes the `folder` if the block ends well. If not, the same request can be finished later.
    """
    if options.ledger is None:
        raise TrajsimError("`ledger` is required; name the file that adds up what is spent on this data.")
    require_apart(folder, options.ledger)
    period = parse_period(options.period) if options.period else None
    days_off = DaysOff(parse_weekend(options.weekend))
    trips = replace(of_one_class(trips), days_off=days_off)
    network = trips.network
    counted(trips, options.unit, period)
    require_public_layout(trips, options.unit)
    curator = Curator(trips, options.unit, period)
    curator.rehearse(rho_of(options.epsilon, options.delta))
    ledger = Ledger(options.ledger)
    public = (options.unit, options.epsilon, options.delta, period, days_off, network.fingerprint, network.vclass)
    request = hashlib.sha256(repr((__version__, public, network.timezone, curator.digest())).encode()).hexdigest()
    with drafting_folder(Path(folder)) as (draft, commit):
        recipient = options.recipient or Path(folder).resolve().name
        booking = Booking(ledger, options, request, recipient=recipient, output=str(folder))
        if booking.is_resumed:
            log.info("This release was charged before and not finished, so it goes on at no further cost.")
        survey = Survey(booking.keeping(curator.measure), booking.rho, period)
        try:
            with stage("Counting, with noise"):
                measured = measure_all(survey, network)
            model = synthesise(measured, network, days_off, options.seed)
            disclosure = Disclosure(options, booking.rho, ledger.describe()["spent"], trips.reading)
            yield draft, write_folder(draft, model, measured, disclosure)
            sha256 = checksum(draft / "manifest.json")
            commit(())
        except MostlyNoise as noise:
            booking.refuse(survey.share_left)
            raise TrajsimError(_mostly_noise(noise.factor, options, 1 - survey.share_left, ledger)) from None
        except BaseException as error:
            error.add_note(_KEPT)
            raise
    booking.finish(sha256)


def _mostly_noise(factor: float | None, options: ReleaseOptions, share_spent: float, ledger: Ledger) -> str:
    more = f"about {math.ceil(1.2 * factor)} times" if factor else "many times"
    smaller = ", or a smaller `unit`" if ledger.allows_a_smaller_unit() else ""
    return (
        f"The release would be mostly noise (finding that out cost {share_spent:.0%} of its charge); "
        f"it needs {more} the {options.unit}s or the epsilon{smaller}."
    )
