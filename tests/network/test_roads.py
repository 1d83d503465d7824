import gzip

import numpy as np
import pytest
import sumolib

import trajsim
from support import LAT, LON, build_town
from trajsim import TrajsimError, sumo_programs
from trajsim.network.areas import roads_at
from trajsim.network.regions import _bisected, partition


def turns_of(network):
    ids = network.tables.edge_ids
    return {(ids[a], ids[b]) for a, b in zip(network.graph.tail, network.graph.head, strict=True)}


@pytest.mark.parametrize("vclass", ["passenger", "bus", "bicycle", "taxi"])
def test_legal_turns_are_sumolibs(berlin, vclass):
    net = sumolib.net.readNet(sumo_programs.packaged_home() / "tools/game/DRT/osm.net.xml")
    expected = {(a.getID(), b.getID()) for a in net.getEdges() for b in a.getAllowedOutgoing(vclass)}
    assert turns_of(berlin.view(vclass)) == expected


def test_bans_and_bus_lanes_hold(town):
    assert ("a2-b2", "b2-b3") not in turns_of(town)
    assert ("a1-b1", "b1-c1") in turns_of(town.view("bus")) - turns_of(town.view("taxi"))
    assert town.allowed[town.index_of(["x-y"])].all()


def test_place_and_time_zone(town):
    assert town.timezone == "Europe/Berlin"
    assert town.view(timezone="UTC").timezone == "UTC"
    corner = town.start_xy[town.index_of(["a0-b0"])]
    np.testing.assert_allclose(town.to_lonlat(corner), [[LON, LAT]], atol=1e-6)
    np.testing.assert_allclose(town.length_m[town.index_of(["a0-b0", "a0-a1"])], 200, atol=1)


def test_fingerprint_follows_the_roads_alone(town, town_file, other_town_file, tmp_path):
    (tmp_path / "a.net.xml.gz").write_bytes(gzip.compress(town_file.read_bytes() + b"<!-- note -->"))
    assert trajsim.read_network(tmp_path / "a.net.xml.gz", vclass="bus").fingerprint == town.fingerprint
    assert trajsim.read_network(other_town_file).fingerprint != town.fingerprint
    shortcut = build_town(tmp_path, extra_edges='<edge id="new" from="a0" to="b1"/>')
    assert trajsim.read_network(shortcut).fingerprint != town.fingerprint


def test_a_network_without_geography_says_so(tmp_path):
    sumo_programs.run("netgenerate", "--grid", "--grid.number", 3, "-o", tmp_path / "grid.net.xml")
    grid = trajsim.read_network(tmp_path / "grid.net.xml")
    assert grid.timezone == "UTC"
    with pytest.raises(TrajsimError, match="no geographic projection"):
        grid.to_lonlat(grid.start_xy)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"lon,lat\n1,2", "not a SUMO network"),
        (b"<routes/>", "holds <routes>"),
        (b"<net></net>", "has no roads"),
        (b'<net><edge id="a"', "cut short"),
        (b'<net><edge id="a" from="1" to="2"><lane/></edge></net>', "missing or bad value"),
        (b'<!DOCTYPE net [<!ENTITY a "aaaa">]><net>&a;</net>', "XML entities"),
    ],
)
def test_bad_network_files(tmp_path, content, message):
    (tmp_path / "bad.net.xml").write_bytes(content)
    with pytest.raises(TrajsimError, match=message):
        trajsim.read_network(tmp_path / "bad.net.xml")


def test_roads_by_id_and_by_area(town):
    ring = [
        [LON + x, LAT + y] for x, y in [(0.001, -3e-4), (0.002, -3e-4), (0.002, 3e-4), (0.001, 3e-4), (0.001, -3e-4)]
    ]
    area = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}}
    assert town.edge_ids.filter(roads_at(town, [area, "x-y"])).to_pylist() == ["a0-b0", "b0-a0", "x-y"]
    with pytest.raises(TrajsimError, match="No road lies"):
        roads_at(town, {"type": "Polygon", "coordinates": [[point[::-1] for point in ring]]})
    with pytest.raises(TrajsimError, match="no edge 'nowhere'"):
        roads_at(town, "nowhere")


def test_regions_are_balanced_and_cut_few_turns(berlin):
    region = partition(berlin, 8, seed=0)
    sizes = np.bincount(region[berlin.allowed])
    assert len(sizes) == 8
    assert sizes.max() <= 1.15 * sizes.mean()
    assert np.mean(region[berlin.graph.tail] != region[berlin.graph.head]) < 0.15
    assert np.ptp(np.bincount(_bisected(berlin, np.flatnonzero(berlin.allowed), 7))) <= 2


def test_a_large_network_is_parsed_once_and_a_damaged_cache_does_no_harm(town_file, town, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("trajsim.network.cache._FEWEST_EDGES", 0)
    trajsim.read_network(town_file)
    (entry,) = tmp_path.rglob("*.safetensors")
    entry.write_bytes(entry.read_bytes()[:-9])
    assert trajsim.read_network(town_file).fingerprint == town.fingerprint
    monkeypatch.setattr("trajsim.network.cache.parse_net", None)
    assert trajsim.read_network(town_file).drives_like(town)
