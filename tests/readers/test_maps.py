import bz2
import gzip
import json
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import geopandas
import networkx as nx
import osmium
import osmnx
import pytest
import shapely

import trajsim
from support import LAT, LON, STEP_LAT, STEP_LON, drive
from trajsim import TrajsimError, Trips
from trajsim.demo.drivers import simulated_trips

NODES = {1: (-1, 0), 2: (0, 0), 3: (1, 0), 4: (0, 1), 5: (0, -1)}  # a crossroads with a signal
WAYS = {11: [1, 2], 12: [2, 3], 13: [2, 4], 14: [5, 2]}


def lonlat(node):
    return LON + NODES[node][0] * STEP_LON, LAT + NODES[node][1] * STEP_LAT


def osm_xml():
    signal, road = '<tag k="highway" v="traffic_signals"/>', '<tag k="highway" v="secondary"/>'
    nodes = [
        f'<node id="{n}" version="1" lon="{lonlat(n)[0]}" lat="{lonlat(n)[1]}">{signal * (n == 2)}</node>'
        for n in NODES
    ]
    ways = [f'<way id="{way}" version="1"><nd ref="{a}"/><nd ref="{b}"/>{road}</way>' for way, (a, b) in WAYS.items()]
    ban = (
        '<relation id="9" version="1"><member type="way" ref="11" role="from"/><member type="node" ref="2" role="via"/>'
        '<member type="way" ref="13" role="to"/><tag k="type" v="restriction"/><tag k="restriction" v="no_left_turn"/>'
        "</relation>"
    )
    return f'<?xml version="1.0"?><osm version="0.6">{"".join([*nodes, *ways, ban])}</osm>'.encode()


def turns(network):
    return set(network.to_networkx(turns=True).edges)


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".pbf"])
def test_osm_keeps_restrictions_signals_and_way_ids(tmp_path, suffix):
    path = tmp_path / f"map.osm{suffix}"
    (tmp_path / "map.osm").write_bytes(osm_xml())
    if suffix == ".pbf":
        with osmium.SimpleWriter(path) as writer:
            for element in osmium.FileProcessor(tmp_path / "map.osm"):
                writer.add(element)
    else:
        path.write_bytes({"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress}[suffix](osm_xml()))
    network = trajsim.build_network(path)
    assert ("11", "12") in turns(network)
    assert ("11", "13") not in turns(network)
    assert network.tables.junction_signal.sum() == 1
    assert (set(network.source_ids.to_pylist()), network.timezone) == ({"11", "12", "13", "14"}, "Europe/Berlin")


@pytest.fixture
def streets():
    lines = [shapely.LineString([lonlat(a), lonlat(b)]) for a, b in WAYS.values()]
    columns = {
        "Road ID": ["007", 'a<b&"c', "=1+1", "d"],
        "ONEWAY": ["no", "yes", "-1", None],
        "maxspeed": ["30", "20 mph", "", "70"],
    }
    return geopandas.GeoDataFrame(columns, geometry=lines, crs=4326)


@pytest.mark.parametrize("form", ["frame", "r.shp", "r.gpkg", "r.geojson", "r.csv", "r.zip"])
def test_line_tables_keep_ids_directions_and_speeds(streets, tmp_path, form):
    source = streets if form == "frame" else tmp_path / form
    if form == "r.csv":
        streets.to_csv(source, sep=";", index=False)
    elif form == "r.zip":
        streets.to_file(tmp_path / "r.shp")
        with zipfile.ZipFile(source, "w") as archive:
            for file in tmp_path.glob("r.[sdp]*"):
                archive.write(file, f"inner/{file.name}")
    elif form != "frame":
        streets.to_crs(4326 if "json" in form else 25833).to_file(source)
    network = trajsim.build_network(source)
    roads = network.to_geodataframe().set_index("edge_id")
    assert roads.source_id.to_dict() == {
        "-007": "007",
        "007": "007",
        "=1+1": "=1+1",
        "a%3Cb%26%22c": 'a<b&"c',
        "-d": "d",
        "d": "d",
    }
    assert roads.speed_kmh[["007", "a%3Cb%26%22c", "=1+1"]].tolist() == pytest.approx([30, 32.2, 50], abs=0.1)
    assert ("=1+1", "a%3Cb%26%22c") in turns(network)
    trajsim.export(Trips.from_routes(network, [["=1+1", "a%3Cb%26%22c"]]), ["sumo", "csv"], tmp_path / "out")
    assert '''"'=1+1|a<b&""c"''' in (tmp_path / "out/trips.csv").read_text()
    assert len(drive("-c", tmp_path / "out/scenario.sumocfg", folder=tmp_path)[1]) == 1


def test_lines_are_cut_where_they_meet_and_rings_are_opened():
    ring = [lonlat(3), (lonlat(3)[0] + 1e-3, LAT), (lonlat(3)[0] + 1e-3, LAT + 1e-3), lonlat(3)]
    lines = [shapely.LineString(points) for points in ([*map(lonlat, (1, 2, 3))], [*map(lonlat, (2, 4))], ring)]
    network = trajsim.build_network(geopandas.GeoDataFrame(geometry=[*lines, None], crs=4326))
    assert {("0#0", "1"), ("0#1", "2#0")} <= turns(network)
    assert network.report["left_out"] == {"not a line, or of no length": 1}


def test_named_columns_with_a_reverse_cost(cli, streets, tmp_path):
    table = (
        streets[["geometry"]].to_crs(25833).assign(NR=[1, 2, 3, 4], A=[1, 2, 2, 5], B=[2, 3, 4, 2], RC=[1, 1e6, -1, 1])
    )
    table.to_csv(tmp_path / "r.csv", index=False)
    options = [tmp_path / "r.csv", "--columns", "id=NR,from=A,to=B,reverse_cost=RC", "-o", tmp_path / "r.net.xml"]
    assert "--crs" in cli.refusal("network", *options)
    assert cli("network", *options, "--crs", "EPSG:25833")["roads"] == 6
    assert str(tmp_path) not in (tmp_path / "r.net.xml").read_text()


def test_graphs_go_in_and_come_back(town, tmp_path):
    (tmp_path / "map.osm").write_bytes(osm_xml())
    graph = osmnx.graph_from_xml(tmp_path / "map.osm")
    osmnx.save_graphml(graph, tmp_path / "g.graphml")
    built = [
        trajsim.build_network(each) for each in (graph, tmp_path / "g.graphml", osmnx.graph_to_gdfs(graph, nodes=False))
    ]
    assert [(len(each), set(each.source_ids.to_pylist())) for each in built] == [(8, {"11", "12", "13", "14"})] * 3
    assert built[1].tables.junction_signal.sum() == 1
    for again in (town.to_networkx(), town.to_geodataframe()):
        assert trajsim.build_network(again).tables.edge_ids == town.edge_ids.filter(town.allowed).to_pylist()
    plain = nx.grid_2d_graph(3, 3)
    nx.set_node_attributes(plain, {node: (200 * node[0], 200 * node[1]) for node in plain}, "pos")
    assert (len(grid := trajsim.build_network(plain)), grid.has_geography) == (24, False)


def test_libcity_files_round_trip(cli, town, tmp_path):
    trips = simulated_trips(town, 40, seed=0)
    trajsim.export(trips, "libcity", tmp_path)
    cli("network", tmp_path / "roads.geo", "-o", tmp_path / "n.net.xml")
    network = trajsim.read_network(tmp_path / "n.net.xml")
    assert len(turns(network)) == len(turns(town))
    again = trajsim.real_trips(tmp_path / "trips.libcity.csv", network)
    assert (again.provenance, again.reading.has_lost_its_people) == ("synthetic", False)
    trajsim.export(replace(trips, provenance="real"), "libcity", tmp_path / "real")
    assert trajsim.real_trips(tmp_path / "real" / "trips.libcity.csv", network).reading.has_lost_its_people
    assert again.trip_id == trips.trip_id
    assert again.distance_m == pytest.approx(trips.distance_m, abs=2)
    assert again.enter_s == pytest.approx(trips.enter_s, abs=1.01)


@pytest.fixture
def servers():
    """A stand-in for Nominatim and Overpass, on this machine. A test may change `replies`."""
    ring = [[LON + x, LAT + y] for x, y in [(-0.01, -0.01), (0.01, -0.01), (0.01, 0.01), (-0.01, 0.01), (-0.01, -0.01)]]
    place = {
        "boundingbox": ["52", "53", "13", "14"],
        "lat": "52.5",
        "lon": "13.4",
        "importance": 1,
        "display_name": "Mitte",
    }
    elements = [{"type": "node", "id": n, "lon": lonlat(n)[0], "lat": lonlat(n)[1]} for n in NODES]
    elements[1]["tags"] = {"highway": "traffic_signals"}
    elements += [
        {"type": "way", "id": way, "nodes": nodes, "tags": {"highway": "secondary"}} for way, nodes in WAYS.items()
    ]
    replies = {
        "/search": (200, json.dumps([place | {"geojson": {"type": "Polygon", "coordinates": [ring]}}])),
        "/status": (
            200,
            "Connected as: 1\nCurrent time: now\nAnnounced endpoint: none\nRate limit: 2\n2 slots available now.\n",
        ),
        "/interpreter": (200, json.dumps({"elements": elements})),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            replies.setdefault("agents", set()).add(self.headers["User-Agent"])
            status, body = replies[self.path.partition("?")[0]]
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield replies, ["--overpass-url", url, "--nominatim-url", url]
        server.shutdown()


@pytest.mark.parametrize("place", ["Mitte, Berlin", "Frankfurt/Main", "St.Gallen", "13.39,52.49,13.41,52.51"])
def test_a_place_or_a_box_is_downloaded(cli, servers, tmp_path, place, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("network", place, *servers[1], "-o", "n.net.xml.gz")["roads"] == 8
    assert [file.name for file in tmp_path.iterdir()] == ["n.net.xml.gz"]
    assert trajsim.read_network("n.net.xml.gz").tables.junction_signal.sum() == 1
    assert {agent.partition("/")[0] for agent in servers[0]["agents"]} == {"trajsim"}


@pytest.mark.parametrize(
    ("place", "changes", "message"),
    [
        ("Atlantis", {"/search": (200, "[]")}, "No streets were found"),
        ("Mitte", {"/search": (403, "<html>blocked</html>")}, "server failed"),
        ("-122.3,37.8,-122.29,37.81", {"/interpreter": (200, '{"elements": []}')}, "No streets were found"),
        ("13.39,52.49,13.41,52.51", {"/interpreter": (400, "<html>parse error</html>")}, "server failed"),
        ("13.41,52.49,13.39,52.51", {}, "is no box"),
        ("5,45,15,55", {}, "use a .pbf extract"),
        ("maps/mitte.osm", {}, "does not exist"),
        ("Roads.SHP", {}, "does not exist"),
        ("Mitte", {"/interpreter": (200, '{"elements": [], "remark": "runtime error: Query timed out"}')}, "only part"),
    ],
)
def test_a_failed_download_is_one_sentence(cli, servers, tmp_path, place, changes, message):
    servers[0].update(changes)
    assert message in cli.refusal("network", place, *servers[1], "-o", tmp_path / "n.net.xml")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.osm", lambda: b'<!DOCTYPE osm [<!ENTITY a "aaa">]><osm>&a;</osm>', "XML entities"),
        ("m.osm.gz", lambda: gzip.compress(b"<osm>" + b" " * (70 << 20)), "unpacks to over"),
        ("m.graphml", lambda: b"<graphml>" + b"<a>" * 100, "nests elements"),
        ("m.osm.pbf", lambda: b"not a map", "not a sound .pbf"),
        ("m.geojson", lambda: b"{", "can't be read as a map"),
        ("m.csv", lambda: b"a,b\n1,2", "no geometry column"),
    ],
)
def test_bombs_and_broken_maps_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content())
    with pytest.raises(TrajsimError, match=message):
        trajsim.build_network(tmp_path / name)
