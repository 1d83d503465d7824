"""Counts in a CSV, Excel or Parquet table: one row for each count, or one column for each hour or class."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from trajsim._support import TrajsimError
from trajsim.network import RoadNetwork
from trajsim.readers.columns import find_columns
from trajsim.readers.contract import CountReader, Sheet
from trajsim.readers.counts.intervals import SPAN, TIME_ROLES, class_of
from trajsim.readers.counts.marks import MARK_ROLE
from trajsim.readers.counts.tables import listed_columns, read_table, roles_in
from trajsim.readers.excel import SHEET
from trajsim.readers.options import CountOptions

COUNT_ROLES = {
    "edge": "edge edgeid edges sumoedge link linkid",
    "from": "from fromedge fromedgeid",
    "to": "to toedge toedgeid",
    "lon": "lon longitude lng long x easting",
    "lat": "lat latitude y northing",
    "direction": "direction dir bearing heading directionoftravel traveldirection",
    "count": "count counts volume vehicles vehiclecount trafficcount trafficvolume flow entered total "
    "allmotorvehicles vehiclesperhour vehperhour vehh vph",
    "daily": "aadt adt aawt awdt aadf dtv daily dailytotal dailycount dailyvolume",
    **TIME_ROLES,
    "lane": "lane laneid laneindex",
    "site": "site siteid sitename station stationid countpointid counter detector detectorid location name",
    "street": "street streetname road roadname",
    "screenline": "screenline cordon",
    **MARK_ROLE,
}
_HOUR = re.compile(rf"{SPAN}|^\d\d?:\d\d(:00)?$")


class CountTableReader(CountReader):
    """Reads any file that no other reader of counts accepts."""

    options = ("columns", "classes", "crs", "date_order", "encoding")
    priority = -10

    def accepts(self, path: Path) -> bool:
        return True

    def read(self, path: Path, network: RoadNetwork, options: CountOptions) -> Sheet:
        def score(header: Sequence[str]) -> int:
            return len(find_columns(header, options.columns, COUNT_ROLES))

        table, dropped = read_table(path, score, options.encoding)
        names = roles_in(table, options.columns, COUNT_ROLES, path)
        if (
            {"from", "to"} <= names.keys()
            and "begin" not in names
            and table[names["from"]].str.contains(r"\d:\d\d").all()
        ):
            names["begin"], names["end"] = names.pop("from"), names.pop("to")
        rows = pd.DataFrame({role: table[name] for role, name in names.items()})
        rows["sheet"] = table.get(SHEET, "")
        others = [name for name in table.columns if name not in names.values() and not name.startswith("@")]
        hours = [name for name in others if _HOUR.match(name)]
        classes = [
            name
            for name in others
            if class_of(name, options.classes) and not re.search(r"(?i)%|share|percent|pct|speed|lane|stop", name)
            if table[name].str.fullmatch(r"[\d.,]*").all()
        ]
        if hours and "begin" not in names:
            rows = pd.concat([rows.assign(begin=name, count=table[name]) for name in hours])
            names["count"] = ", ".join(hours)
        elif classes and "vclass" not in names and "count" not in options.columns:
            of_all = [rows.assign(vclass="")] if names.keys() & {"count", "daily"} else []
            rows = pd.concat([*of_all, *(rows.assign(vclass=name, count=table[name]) for name in classes)])
            names["vclass"] = ", ".join(classes)
        if not any(set(roles) <= set(rows) for roles in (["edge"], ["from", "to"], ["lon", "lat"])):
            raise TrajsimError(
                f"{path} has no column for the edge, nor for lon and lat (it has: {listed_columns(table)}); "
                "name one with `columns={'edge': 'NAME'}`."
            )
        if "count" not in rows and "daily" not in rows:
            raise TrajsimError(
                f"{path} has no count column (it has: {listed_columns(table)}); "
                "name it with `columns={'count': 'NAME'}`."
            )
        return Sheet(pa.Table.from_pandas(rows.fillna("").astype(str), preserve_index=False), names, dict(dropped))
