"""Know the files that version 0.1.0 wrote into a folder, which has no inventory, by the marks that they carry."""

import re
from pathlib import Path

from trajsim._support import INVENTORY, unedited_kind

_ORIGIN = rb"(real|like-real|synthetic|private)"
_SCENARIO = rb"<!-- Written by trajsim\. Origin: " + _ORIGIN
_GEOJSON = rb'\A\{"type":"FeatureCollection","features":\[\n.*?"origin":"' + _ORIGIN
_EXPORT_MARKS = {
    "trips.rou.xml": _SCENARIO,
    "scenario.sumocfg": _SCENARIO,
    "speeds.add.xml": rb"<!-- Written by trajsim: ()",
    "trips.csv": rb"\Atrip_id,depart,.*,origin\n.*," + _ORIGIN + rb"\n",
    "days.csv": rb"\Aday_id,.*,origin\n.*," + _ORIGIN + rb"\n",
    "trips.libcity.csv": rb"\Atraj_id,rid_list,time_list,origin\n.*," + _ORIGIN + rb"\n",
    "trips.geojson": _GEOJSON,
    "days.geojson": _GEOJSON,
    "roads.geo": rb"\Ageo_id,type,coordinates,length,highway,lanes,maxspeed,sumo_edge\n()",
}
_UNMARKED = {"network.net.xml.gz": "scenario.sumocfg", "roads.rel": "roads.geo"}  # each goes with a marked file
_DEMO_MARKS = {"gps.csv": rb'\A"trip_id","driver_id","time","lon","lat"\n()', "people.csv": rb'\A"person_id",()'}
_SEALABLE = {
    "berlin.trajsim": "demo",
    "matched.parquet": "demo",
    "generated.parquet": "demo",
    "train.parquet": "split",
    "holdout.parquet": "split",
}


def marked_files(folder: Path) -> dict[str, tuple[str, str]]:
    """Give the writer and the origin of each file of ours in `folder`, unless that has an inventory or is a release."""
    if (folder / INVENTORY).exists() or (folder / "DATASHEET.md").exists():
        return {}
    found = {name: ("export", origin) for name, origin in _matching(folder, _EXPORT_MARKS).items()}
    found |= {name: found[other] for name, other in _UNMARKED.items() if other in found}
    found |= {
        n: (writer, "") for n, writer in _SEALABLE.items() if (folder / n).is_file() and unedited_kind(folder / n)
    }
    if "berlin.trajsim" in found and "scenario.sumocfg" in found:
        found |= dict.fromkeys([*_matching(folder, _DEMO_MARKS), "map.png"], ("demo", ""))
    return found


def _matching(folder: Path, marks: dict[str, bytes]) -> dict[str, str]:
    origins = {}
    for name, mark in marks.items():
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                if found := re.search(mark, file.read(1 << 18)):
                    origins[name] = found[1].decode()
    return origins
