"""LibCity's table of trips: a list of roads and a list of entry times in each row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import TrajsimError, log, offsets_of, row_sums
from trajsim.data import Reading, Trips, distinct_ids, least_safe, provenance_named, shows_people
from trajsim.network import RoadNetwork
from trajsim.readers import values
from trajsim.readers.columns import find_columns
from trajsim.readers.contract import RouteReader
from trajsim.readers.options import ReadOptions
from trajsim.readers.routes.drivable import drivable_trips
from trajsim.readers.sheets import HeaderRules, read_csv

_USUAL = {"trip": "trajid", "roads": "ridlist", "times": "timelist", "person": "usrid userid", "origin": "origin"}


class LibCityTripReader(RouteReader):
    options = ("clock_zone", "date_order", "encoding")
    priority = -1

    def accepts(self, path: Path) -> bool:
        with pa.input_stream(path) as stream:
            return b"rid_list" in stream.read(4096).lower()

    def read(self, path: Path, network: RoadNetwork, options: ReadOptions) -> Trips:
        def pick(names: Sequence[str]) -> dict[str, int]:
            found = find_columns(names, {}, _USUAL)
            if not found.keys() >= {"trip", "roads", "times"}:
                raise TrajsimError(f"{path} needs the columns traj_id, rid_list and time_list; add the missing one.")
            return found

        sheet = read_csv(path, HeaderRules(lambda names: len(find_columns(names, {}, _USUAL)), pick), options.encoding)
        roads = _lists(sheet.table["roads"])
        times = _lists(sheet.table["times"])
        stamps = times.flatten()
        # The published data sets write local times with a Z. Only our own exports, which name their origin, mean UTC.
        is_local = bool(options.clock_zone) or "origin" not in sheet.names
        has_z = is_local and pc.any(pc.ends_with(stamps, "Z")).as_py()
        stamps = pc.utf8_rtrim(stamps, "Z") if is_local else stamps
        entered = values.times(pa.chunked_array([stamps]), None, options, str(path))
        options.refuse_unused(set(options.names()) - entered.idle_options(), f"the times in {path}")
        zone = options.clock_zone or options.timezone or (network.timezone if has_z else None)
        if has_z and not options.clock_zone:
            log.info("LibCity's times are taken as local ones, in %s, although they end in Z.", zone)
        entered_ms = values.instants(entered, zone, str(path))[0]
        sizes = np.array(pc.list_value_length(times))
        unreadable = row_sums(np.isnan(entered.ms), offsets_of(sizes))
        timed = (sizes == np.array(pc.list_value_length(roads))) & (unreadable == 0)
        left_out = Counter(sheet.dropped | {"without a readable time for each road": int((~timed).sum())})
        entered_ms = entered_ms[np.repeat(timed, sizes)]
        offsets = offsets_of(sizes[timed])
        depart_ms = entered_ms[offsets[:-1]]
        # A road is left when the next is entered, so the last one's exit is unknown.
        exit_s = (np.roll(entered_ms, -1) - np.repeat(depart_ms, sizes[timed])) / 1000
        exit_s[offsets[1:] - 1] = np.nan
        table = sheet.table.filter(timed)
        ids = distinct_ids(table["trip"].combine_chunks())
        trips = drivable_trips(network, ids, depart_ms, roads.filter(timed), exit_s, left_out, str(path))
        if "person" in table.column_names:
            trips.extras["person_id"] = table["person"].combine_chunks().take(pc.index_in(trips.trip_id, ids))
        if "origin" in table.column_names:  # one of our own exports
            provenance = least_safe(*map(provenance_named, table["origin"].unique().to_pylist()))
            return replace(trips, provenance=provenance, reading=Reading(has_lost_its_people=shows_people(provenance)))
        return trips


def _lists(column: pa.ChunkedArray) -> pa.ListArray:
    """Lists that are written as text, with or without Python's brackets and quotes."""
    return pc.split_pattern(pc.replace_substring_regex(column.combine_chunks(), r"[\[\]']|\s*(,)\s*", r"\1"), ",")
