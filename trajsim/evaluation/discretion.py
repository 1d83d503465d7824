"""What a page or a picture may show of real people's trips: only what several of them share, and under a mark."""

import numpy as np

from trajsim._support import Bools, Ints
from trajsim.data import Counts, Days, Trips, shows_people
from trajsim.models.blur.evidence import FEWEST_PEOPLE
from trajsim.models.blur.people import likely_people

MARK = "Made from real people's trips. Do not pass it on."
MARK_COLOUR = "#b00020"


def people_in(data: Trips | Days) -> Ints | None:
    """Number the person of each row of some `data`, or give None if it is nobody's."""
    return likely_people(data) if shows_people(data.provenance) and len(data) else None


def is_shared(place: Ints, user: Ints, places: int, fewest: int = FEWEST_PEOPLE) -> Bools:
    """Tell which of so many `places` at least `fewest` users have visited, from each visit's `place` and `user`."""
    visits = np.unique(user.astype(np.int64) * places + place)
    return np.bincount(visits % places, minlength=places) >= fewest


def shared_roads(trips: Trips, person: Ints | None) -> Bools:
    """Tell which roads enough people pass in some `trips`, given each one's `person`. For nobody's, that is all."""
    if person is None:
        return np.ones(len(trips.network), np.bool_)
    return is_shared(trips.edges, np.repeat(person, trips.sizes), len(trips.network))


def may_be_shown(counts: Counts) -> Bools:
    """Tell which `counts` a page may show. If they are of real trips, a site needs three vehicles a day."""
    kind = 2 * counts.site + counts.is_off
    most = np.zeros(len(counts.sites))
    np.maximum.at(most, counts.site, np.bincount(kind, counts.count)[kind])
    return np.asarray((most[counts.site] >= FEWEST_PEOPLE) | (not shows_people(counts.provenance)))
