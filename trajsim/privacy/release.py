"""`release`: hand the real trips to the curator, charge the ledger, and write the folder from what comes back."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from trajsim import __version__
from trajsim._support import PathLike, Report, TrajsimError, checksum, drafting_folder, log, stage
from trajsim.data import DaysOff, Trips
from trajsim.models.demand.calendar import parse_weekend
from trajsim.privacy import tables
from trajsim.privacy.advice import NOT_PROTECTED, mostly_noise
from trajsim.privacy.booking import Booking
from trajsim.privacy.checks import counted, require_apart, require_public_layout, zones_of
from trajsim.privacy.curator import Curator
from trajsim.privacy.folder import Disclosure, write_folder
from trajsim.privacy.ledger import Ledger
from trajsim.privacy.options import ReleaseOptions
from trajsim.privacy.survey import Rounds
from trajsim.privacy.synthesis import synthesise
from trajsim.privacy.totals import MostlyNoise, Survey, UnclearDates, measure_classes, measure_dates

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
    if options.epsilon is None:
        raise TrajsimError("`epsilon` is required; add it.")
    if options.ledger is None:
        raise TrajsimError("`ledger` is required; name the file that adds up what is spent on this data.")
    require_apart(folder, options.ledger)
    period = tables.parse_period(options.period) if options.period else None
    days_off = DaysOff(parse_weekend(options.weekend))
    trips = replace(trips, days_off=days_off)
    network = trips.network
    zones = zones_of(options, network)
    counted(trips, options.unit, period)
    require_public_layout(trips, options.unit)
    curator = Curator(trips, options.unit)
    ledger = Ledger(options.ledger)
    public = (options.unit, options.epsilon, options.delta, period, days_off, network.fingerprint, network.timezone)
    request = repr((__version__, public, zones and zones.holding.tolist(), curator.digest()))
    with drafting_folder(Path(folder)) as (draft, commit):
        recipient = options.recipient or Path(folder).resolve().name
        booking = Booking(
            ledger, options, hashlib.sha256(request.encode()).hexdigest(), recipient=recipient, output=str(folder)
        )
        if booking.is_resumed:
            log.info("This release was charged before and not finished, so it goes on at no further cost.")
        survey = Survey(booking.keeping(curator.measure), booking.rho, period or tables.DATES, days_off)
        try:
            with stage("Counting, with noise"):
                if not period:
                    measure_dates(survey)
                surveys = measure_classes(survey)
            classes = [synthesise(Rounds(each, network.view(each.measured.vclass), zones)) for each in surveys]
            disclosure = Disclosure(options, booking.rho, ledger.spent_at(options.delta), zones.names if zones else ())
            yield draft, write_folder(draft, classes, disclosure)
            sha256 = checksum(draft / "manifest.json")
            commit(())
        except MostlyNoise as noise:
            booking.refuse(noise.share_left)
            raise TrajsimError(_refusal(noise, options, options.epsilon, ledger)) from None
        except BaseException as error:
            error.add_note(_KEPT)
            raise
    booking.finish(sha256)


def _refusal(noise: MostlyNoise, options: ReleaseOptions, epsilon: float, ledger: Ledger) -> str:
    cost = f"finding that out cost {1 - noise.share_left:.0%} of its charge"
    advice = mostly_noise(noise.factor, options.unit, epsilon, options.delta)
    if isinstance(noise, UnclearDates):
        dates = "Its dates do not stand out; name those that the data covers, as in `period='2024-05-01..2024-05-31'`."
        advice = f"{dates} {advice}"
    elif ledger.allows_a_smaller_unit():
        advice += f" A smaller `unit` would help too, but at a price. {NOT_PROTECTED['person-day']}"
    return f"The release would be mostly noise ({cost}). {advice}"
