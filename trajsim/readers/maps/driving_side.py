"""On which side of the road a place drives."""

from importlib import resources

from trajsim._support import clock

_LEFT = (
    "AG AI AU BB BD BM BN BS BT BW CC CK CX CY DM FJ FK GB GD GG GS GY HK ID IE IM IN JE JM JP KE KI KN KY LC LK LS MO "
    "MS MT MU MV MW MY MZ NA NF NP NR NU NZ PG PK PN SB SC SG SH SR SZ TC TH TK TL TO TT TV TZ UG VC VG VI WS ZA ZM ZW"
)


def drives_on_the_left(lon: float, lat: float) -> bool:
    """Tell whether traffic keeps left at `lon`, `lat`, by the country of its time zone."""
    zone = clock.zone_at(lon, lat)
    table = resources.files("tzdata.zoneinfo").joinpath("zone.tab").read_text("utf-8")
    rows = (line.split("\t") for line in table.splitlines() if not line.startswith("#"))
    countries = {row[0] for row in rows if row[2] == zone}
    is_northern_vietnam = zone == "Asia/Bangkok" and lon > 102 and lat > 18.5  # it shares Thailand's zone
    return not countries.isdisjoint(_LEFT.split()) and not is_northern_vietnam
