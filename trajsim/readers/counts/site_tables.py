"""A table of sites, which says where the counts of each id were taken."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from trajsim._support import Array, TrajsimError
from trajsim.network import RoadNetwork
from trajsim.readers.columns import plain
from trajsim.readers.counts.headings import COUNT, SPEED, headings_of
from trajsim.readers.counts.positions import positions_of
from trajsim.readers.counts.roles import PLACE_ROLES, Table, known_names, with_roles
from trajsim.readers.counts.sources import Source, some
from trajsim.readers.counts.tables import distinct, listed_columns, open_table
from trajsim.readers.counts.words import bearing_of, id_key, meant_directions

NOT_LISTED = "not in the table of sites"
_APART = "\n"  # between the parts of an id
_IDS = ("site", "detector", "junction", "edge")
_WITHIN_A_SITE = ("site", "detector", "direction", "approach", "movement", "lane")
_PLACING = ("edge", "from", "to", "x", "y", "direction", "junction", "approach", "movement")


class SiteTable:
    """The table of sites in a `source`. Its positions are brought onto a `network`."""

    def __init__(self, source: Source, network: RoadNetwork) -> None:
        self.source = source
        whole = open_table(source, known_names(source, PLACE_ROLES), "a table of sites as CSV, Excel or a GIS layer")
        self.table = with_roles(whole, source, PLACE_ROLES)
        roles = self.table.roles
        if not (
            roles.keys() & {"edge", "point", "junction"}
            or {"lon", "lat"} <= roles.keys()
            or {"from", "to"} <= roles.keys()
        ):
            raise TrajsimError(
                f"{source} does not say where its sites are ({listed_columns(whole)}); it needs edge, junction, or lon "
                "and lat, which `columns` can name."
            )
        text = pd.DataFrame({role: column.to_numpy(object) for role, column in roles.items()})
        self.places = positions_of(meant_directions(text, self.table.names, source), network, source)
        self._is_counted = np.zeros(len(whole), np.bool_)
        self._ids: Array = np.full(len(whole), "", object)

    def ids_among(self, names: Iterable[str]) -> dict[str, str]:
        """For those `names` of columns that are ids of sites, perhaps with a remark in brackets, give the id."""
        column = next((self.table.names[role] for role in ("site", "detector") if role in self.table.names), None)
        known = set(map(id_key, distinct(self.table.whole[column or self.table.whole.columns[0]])))
        bare = {name: re.sub(r"\s*\(.*\)$", "", name) for name in names}
        return {name: own for name, own in bare.items() if id_key(own) in known}

    def find_ids(self, table: Table, source: Source) -> None:
        """See that the column of ids in a `table` of counts from a `source` has a role."""
        own = table.names.keys() & set(_IDS)
        if any(self._column_for(table.names[role], role, distinct(table.roles[role]))[1] for role in own):
            return
        headings = headings_of(list(table.others), source.options)
        names = [each.name for each in headings if each.measure not in (COUNT, SPEED) and not each.time]
        fits = {name: self._column_for(name, "", distinct(table.whole[name])) for name in names}
        if fitting := {name: fit for name, fit in fits.items() if fit[0] or (fit[1] >= 0.5 and not own)}:
            table.give("site", max(fitting, key=fitting.__getitem__))

    def _column_for(self, name: str, role: str, ids: Collection[str]) -> tuple[bool, float, int, str]:
        """Find the column that has the `ids` of a column with this `name` and `role`, and say how well it fits."""
        wanted = set(map(id_key, ids)) - {""}
        fits = [(False, 0.0, 0, "")]
        for own in self.table.whole:
            if own not in (self.table.names.get(each) for each in ("lon", "lat", "direction", "lane")):
                texts = distinct(self.table.whole[own])
                share = len(wanted.intersection(map(id_key, texts))) / max(len(wanted), 1)
                is_meant = plain(own) == plain(name) or (own == self.table.names.get(role) and share >= 0.5)
                fits.append((is_meant and share > 0, share, len(texts), own))
        return max(fits)

    def placed(self, lines: pd.DataFrame, names: dict[str, str], source: Source) -> pd.DataFrame:
        """Add what the table knows to the `lines` of a `source`, whose roles have these `names`."""
        fits = {role: self._column_for(names.get(role, ""), role, set(lines[role])) for role in _IDS if role in lines}
        role = max(fits, key=lambda each: fits[each][:3], default="")
        if not role or not fits[role][1]:
            source.idle["sites"] = f"no column of it has the ids in {self.source}"
            return lines
        source.take("sites")
        column = fits[role][-1]
        source.say(f"Its {names.get(role, 'columns')!r} is looked up under {column!r} in {self.source.path.name}.")
        places = self.places.drop(
            columns=[each for each, name in self.table.names.items() if name == column and each != "junction"],
            errors="ignore",
        )
        theirs = self.table.whole[column].map(id_key).to_numpy(object)
        ours = lines[role].map(id_key).to_numpy(object)
        placing = places[[each for each in _PLACING if each in places]]
        for more in (each for each in _WITHIN_A_SITE if each != role and each in lines and each in places):
            if more == "detector" or placing.assign(key=theirs).drop_duplicates()["key"].duplicated().any():
                theirs = theirs + _APART + places[more].map(id_key).to_numpy(object)
                ours = ours + _APART + lines[more].map(id_key).to_numpy(object)
        differing = placing.assign(key=theirs).drop_duplicates()["key"]
        if twice := sorted(set(differing[differing.duplicated()]).intersection(ours)):
            raise TrajsimError(
                f"{self.source} gives {twice[0].split()[0]!r} several places, and {source} does not say which is "
                "meant; keep one row for it, or give both tables a column of directions or detectors."
            )
        row = pd.Series(range(len(theirs)), theirs).groupby(level=0).first().reindex(ours)
        is_listed = row.notna().to_numpy()
        found = places.iloc[row.fillna(0).astype(int)].reset_index(drop=True)
        if role == "edge":  # the ids are the agency's own
            lines = lines.assign(site=lines["edge"], edge=lines["edge"].where(~is_listed, ""))
        elif role == "site" and "lane" in found and "lane" not in lines and "detector" not in lines:
            lines = lines.rename(columns={"site": "detector"})  # each id is that of one lane
        for each in found:
            own = (
                lines[each]
                if each in lines
                else pd.Series(None if each in ("x", "y") else "", lines.index, found[each].dtype)
            )
            is_unknown = own.isna() | (own == "")
            is_known = found[each].notna() & (found[each] != "")
            lines[each] = own.where(~(is_listed & is_known & (is_unknown | (each == role))), found[each])
        self._name_directions(lines, row)
        self._is_counted |= np.isin(theirs, ours)
        self._ids = theirs
        return lines.assign(is_unlisted=~is_listed)

    def _name_directions(self, lines: pd.DataFrame, row: pd.Series) -> None:
        """Replace numbered directions in the `lines`, where the table has a column of compass points for each."""
        for heading in headings_of(list(self.table.others), self.source.options):
            number = heading.place.get("direction", "")
            if number.isdecimal() and "direction" in lines:
                text = pd.DataFrame({"direction": self.table.whole[heading.name].to_numpy(object)})
                points = meant_directions(text, {"direction": "bearing"}, self.source)["direction"]
                if (points.map(bearing_of) >= 0).mean() >= 0.5:
                    own = points.reindex(row).to_numpy(object)
                    is_meant = (lines["direction"] == number) & row.notna().to_numpy() & (own != "")
                    lines["direction"] = lines["direction"].where(~is_meant, own)

    def refuse_missing_parts(self) -> None:
        """Refuse a lane or a detector that no file has counted, if others at its place would pass for the whole."""
        places = self.places
        if not self._is_counted.any() or places.columns.intersection(["detector", "lane"]).empty:
            return
        keys = [each for each in ("site", *_PLACING) if each in places and (each != "site" or "detector" in places)]
        place = places.groupby(keys, dropna=False).ngroup()
        if len(silent := self._ids[~self._is_counted & place.isin(place[self._is_counted]).to_numpy()]):
            raise TrajsimError(
                f"{self.source} lists {some(each.replace(_APART, ' ') for each in silent)} beside detectors that have "
                "counts, but no file has theirs, so the sums would lack a lane; add their counts, or delete their "
                "rows if they are not in use."
            )
