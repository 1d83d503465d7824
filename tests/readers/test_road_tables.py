"""Tables of roads: their tags, units and layouts."""

import re

import numpy as np
import pandas as pd
import pytest
import shapely

import trajsim
from trajsim import TrajsimError


def street(number, lon=13.4, lat=52.5):
    return shapely.LineString([(lon + number / 200, lat), (lon + (number + 1) / 200, lat)])


def built(tmp_path, options=None, **columns):
    """A table whose first road is an ordinary one, and whose others have these cells."""
    count = max(map(len, columns.values()), default=0) + 1
    cells = {name: ["", *values] for name, values in columns.items()}
    pd.DataFrame({"wkt": [street(row).wkt for row in range(count)]} | cells).to_csv(tmp_path / "r.csv", index=False)
    return trajsim.build_network(tmp_path / "r.csv", **(options or {}))


def directions(network, count):
    """For each row but the first: > if cars may drive it forward, and < if backward."""
    eastward = (network.end_xy - network.start_xy)[:, 0] > 0
    source = np.array(network.source_ids)
    found = (eastward[network.allowed & (source == str(row))] for row in range(1, count + 1))
    return [">" * int(ways.any()) + "<" * int((~ways).any()) for ways in found]


def kmh(network, edge):
    return round(3.6 * float(network.speed[network.index_of([edge])[0]]))


TAGS = [
    {"highway": "motorway"}, {"highway": "motorway_link"}, {"highway": "motorway", "oneway": "no"},
    {"highway": "primary", "junction": "roundabout"}, {"highway": "primary"},
    {"highway": "residential", "oneway": "-1"}, {"highway": "living_street"},
    {"highway": "residential", "access": "no"},
    {"highway": "residential", "access": "private"}, {"highway": "tertiary", "maxspeed": "30 mph"},
    *({"highway": kind} for kind in ["footway", "cycleway", "construction", "proposed", "bridleway"]),
    *({"highway": kind} for kind in ["track", "raceway", "service", "path"]),
]  # fmt: skip


def test_tags_mean_in_a_table_what_they_mean_in_an_osm_file(tmp_path):
    ways = [{"highway": "residential"}, *TAGS]
    nodes = "".join(f'<node id="{n + 1}" lon="{13.4 + n / 200}" lat="52.5"/>' for n in range(len(ways) + 1))
    elements = "".join(
        f'<way id="{row}"><nd ref="{row + 1}"/><nd ref="{row + 2}"/>'
        + "".join(f'<tag k="{k}" v="{v}"/>' for k, v in tags.items())
        + "</way>"
        for row, tags in enumerate(ways)
    )
    (tmp_path / "m.osm").write_text(f"<osm>{nodes}{elements}</osm>")
    osm = trajsim.build_network(tmp_path / "m.osm", netconvert_options=["--geometry.remove=false"])
    table = built(
        tmp_path, **{key: [tags.get(key, "").title() for tags in TAGS] for key in {k for t in TAGS for k in t}}
    )
    assert directions(table, len(TAGS)) == directions(osm, len(TAGS))
    assert directions(table, 6) == [">", ">", "><", ">", "><", "<"]
    assert [kmh(table, edge) for edge in "1257"] == [kmh(osm, edge) for edge in "1257"] == [100, 60, 50, 10]
    assert table.report["left_out"] == {"not built, no road, or closed to all": 2}


def test_lists_give_the_most_restrictive_value_in_any_order(tmp_path):
    kinds = ["['footway', 'residential']", "['residential', 'footway']", "primary;residential", "['primary', 'trunk']"]
    network = built(tmp_path, highway=kinds, maxspeed=["", "", "['60', '45']", "['45', '60']"])
    assert directions(network, 4) == ["", "", "><", "><"]
    assert kmh(network, "3") == kmh(network, "4") == 45


def test_the_more_specific_access_tag_wins(tmp_path):
    network = built(tmp_path, access=["no", "no", ""], motor_vehicle=["yes", "", "NO"], bus=["", "designated", ""])
    assert (directions(network, 3), directions(network.view("bus"), 3)) == (["><", "", ""], ["><", "><", ""])


@pytest.mark.parametrize(
    ("name", "cell", "expected"),
    [
        ("Speed (mph)", "30", 48),
        ("speed", "30 MPH", 48),
        ("speed_mph", "30", 48),
        ("speed [m/s]", "10", 36),
        ("Speed (mph)", "30 km/h", 30),
    ],
)
def test_units(tmp_path, name, cell, expected):
    assert kmh(built(tmp_path, **{name: [cell]}), "1") == expected


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"oneway": ["t", "f"]}, [">", "><"]),
        ({"oneway": ["F", "T", "B"]}, [">", "<", "><"]),
        ({"one_way": [0, 1, -1, 2]}, ["><", ">", "<", "><"]),
        ({"oneway": ["UNKNOWN", "YES", "REVERSED", "NO"]}, ["><", ">", "<", "><"]),
        ({"cost": [1, 1, -1], "reverse_cost": [1, -1, 1]}, ["><", ">", "<"]),
    ],
)
def test_one_way_streets(tmp_path, columns, expected):
    assert directions(built(tmp_path, **columns), len(expected)) == expected


def test_t_and_f_alone_are_ambiguous_and_the_advice_works(tmp_path):
    with pytest.raises(TrajsimError, match="true and false, or to and from"):
        built(tmp_path, oneway=["T", "F"])
    for role, expected in (("oneway", [">", "><"]), ("direction", ["<", ">"])):
        assert directions(built(tmp_path, {"columns": {role: "oneway"}}, oneway=["T", "F"]), 2) == expected


def test_gmns(tmp_path):
    (tmp_path / "node.csv").write_text("node_id,x_coord,y_coord\nA,13.4,52.5\nB,13.41,52.5\nC,13.42,52.5\n")
    (tmp_path / "config.csv").write_text("dataset_name,speed\ntown,mph\n")
    (tmp_path / "link.csv").write_text(
        'link_id,from_node_id,to_node_id,directed,lanes,free_speed,allowed_uses\n1,A,B,1,2,30,"auto,bike"\n2,B,C,0,1,3,walk\n'
    )
    network = trajsim.build_network(tmp_path / "link.csv")
    assert (directions(network, 2), directions(network.view("pedestrian"), 2)) == ([">", ""], ["", "><"])
    assert (kmh(network, "1"), network.lanes[network.index_of(["1"])].tolist()) == (48, [2])
    assert network.report["columns"]["oneway"] == "directed"
    assert network.report["defaults"].keys() == {"type"}


def test_postgis_geometry_encodings_and_swapped_axes(cli, tmp_path):
    line = shapely.LineString([(391_000, 5_817_000), (391_400, 5_817_000)])
    command = ["network", tmp_path / "r.csv", "-o", tmp_path / "n.net.xml"]
    for cell in (f"SRID=25833;{line.wkt}", shapely.to_wkb(shapely.set_srid(line, 25833), hex=True, include_srid=True)):
        for header in ("name,the_geom\n", ""):
            (tmp_path / "r.csv").write_text(f'{header}High Street,"{cell}"\n')
            assert (cli(*command)["length_km"], cli(*command)["timezone"]) == (0.8, "Europe/Berlin")
    (tmp_path / "r.csv").write_bytes('name,wkt\nStraße,"LINESTRING (35.68 139.7, 35.68 139.71)"\n'.encode("cp1252"))
    assert "--encoding" in cli.refusal(*command)
    assert "--swap-axes" in cli.refusal(*command, "--encoding", "cp1252")
    assert cli(*command, "--encoding", "cp1252", "--swap-axes")["timezone"] == "Asia/Tokyo"


@pytest.mark.parametrize(
    ("lon", "lat", "left"), [(-0.12, 51.5, True), (151.2, -33.87, True), (13.4, 52.5, False), (105.8, 21.0, False)]
)
def test_traffic_keeps_to_the_countrys_side(tmp_path, lon, lat, left):
    (tmp_path / "r.csv").write_text(f'wkt\n"{street(0, lon, lat).wkt}"\n')
    (tmp_path / "m.osm").write_text(
        f'<osm><node id="1" lon="{lon}" lat="{lat}"/><node id="2" lon="{lon + 0.01}" lat="{lat}"/>'
        '<way id="1"><nd ref="1"/><nd ref="2"/><tag k="highway" v="primary"/></way></osm>'
    )
    for name in ("r.csv", "m.osm"):
        trajsim.build_network(tmp_path / name).save(tmp_path / "n.net.xml")
        assert bool(re.search('<net [^>]*lefthand="true"', (tmp_path / "n.net.xml").read_text())) == left
