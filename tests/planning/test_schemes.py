"""A model follows an edited or rebuilt network, and a difference is the scheme's doing."""

from pathlib import Path

import numpy as np
import pytest

import trajsim
from schemes import converted, flow_on, scheme
from support import along, drive, routes, same_trips
from trajsim import TrajsimError, sumo_programs

TRIPS = 3000
DIAGONAL = '<edge id="new" from="c2" to="d3" speed="14"/><edge id="-new" from="d3" to="c2" speed="14"/>'
TURNS = "".join(
    f'<connection from="{edge}" to="{link}" fromLane="0" toLane="0"/>'
    for link, edges in {"new": ["b2-c2", "c1-c2"], "-new": ["e3-d3", "d4-d3"]}.items()
    for edge in edges
)


@pytest.fixture(params=["model", "logit_model"])
def base(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def before(base):
    return base.generate(TRIPS, seed=4)


def busiest(trips):
    return trips.network.tables.edge_ids[trips.flows().argmax()]


def assert_only_the_concerned_differ(before, after, edges):
    assert (after.trip_id, after.depart_ms.tolist()) == (before.trip_id, before.depart_ms.tolist())
    for row, (old, new) in enumerate(zip(routes(before), routes(after), strict=True)):
        if not set(edges) & {*old, *new}:
            assert old == new
            assert after.duration_s[row] == pytest.approx(before.duration_s[row], abs=0.5)


def test_a_road_at_walking_pace_is_left_and_takes_long(base, before, town_file, tmp_path):
    edge = busiest(before)
    adapted = trajsim.adapt(base, scheme(town_file, tmp_path, edge=f'<edge id="{edge}" speed="1.4"/>'))
    after = adapted.generate(TRIPS, seed=4).checked()
    ends_there = sum(edge in (route[0], route[-1]) for route in routes(before))
    assert flow_on(after, edge) - ends_there < 0.05 * (flow_on(before, edge) - ends_there)
    assert adapted.travel_times.seconds[8, after.network.index_of([edge])] > 200 / 1.4
    assert_only_the_concerned_differ(before, after, [edge])
    figures = adapted.summary["adapted"]
    assert (figures["roads"]["changed"], figures["for_example"]["changed"]) == (1, [edge])
    assert figures["roads"]["kept"] == before.network.allowed.sum() - 1


@pytest.mark.parametrize(
    ("edit", "direction"),
    [
        ({"edge": '<edge id="c2-d2" numLanes="3"/>'}, 1),
        ({"edge": '<edge id="c2-d2" speed="16"/>'}, 1),
        ({"node": '<node id="d2" type="traffic_light"/>'}, -1),
    ],
)
def test_a_lane_a_limit_or_a_signal_changes_flow_and_time(base, before, town_file, tmp_path, edit, direction):
    adapted = trajsim.adapt(base, scheme(town_file, tmp_path, **edit))
    assert direction * (flow_on(adapted.generate(TRIPS, seed=4), "c2-d2") - flow_on(before, "c2-d2")) > 0
    road = before.network.index_of(["c2-d2"])
    assert direction * (base.travel_times.seconds[8, road] - adapted.travel_times.seconds[8, road]) > 1


def test_a_new_link_attracts_traffic(base, before, town_file, tmp_path):
    network = scheme(town_file, tmp_path, edge=DIAGONAL, connection=TURNS)
    after = trajsim.adapt(base, network).generate(TRIPS, seed=4).checked()
    fastest = trajsim.LogitRouteChoice(network, scale_s=0).routes(
        after.first_edge, after.last_edge, *[after.period] * 2
    )
    by_fastest = np.isin(fastest.nodes, network.index_of(["new", "-new"])).sum()
    assert 0.2 * by_fastest < flow_on(after, "new", "-new") < 3 * by_fastest
    assert_only_the_concerned_differ(before, after, ["new", "-new"])


@pytest.mark.parametrize("how", ["bus only", "removed"])
def test_no_car_is_left_on_a_closed_road_and_demand_stays(cli, base, before, town_file, tmp_path, how):
    edge = busiest(before)
    edit = f'<edge id="{edge}" allow="bus"/>' if how == "bus only" else f'<delete id="{edge}"/>'
    net = converted(town_file, tmp_path, edge=edit)
    base.save(tmp_path / "m.trajsim")
    drawn = cli(
        "generate", tmp_path / "m.trajsim", "--net", net, "-n", TRIPS, "--seed", 4, "-o", tmp_path / "t.parquet"
    )
    after = trajsim.read_trips(tmp_path / "t.parquet", trajsim.read_network(net))
    assert not any(edge in route for route in routes(after))
    assert drawn["ends_moved"] == sum((route[0] == edge) + (route[-1] == edge) for route in routes(before)) > 0
    assert_only_the_concerned_differ(before, after, [edge])
    cli("export", tmp_path / "m.trajsim", "--net", net, "-n", 100, "--sumo", "-o", tmp_path / "out")
    assert trajsim.read_network(tmp_path / "out/network.net.xml.gz").same_content(after.network)
    assert len(drive("-c", tmp_path / "out/scenario.sumocfg", folder=tmp_path)[1]) == 100


def test_a_turn_ban_is_kept(base, before, town_file, tmp_path):
    network = scheme(town_file, tmp_path, connection='<delete from="c3-d3" to="d3-e3"/>')
    adapted = trajsim.adapt(base, network)
    assert adapted.summary["adapted"]["turns"] == {"added": 0, "removed": 1}
    assert_only_the_concerned_differ(before, adapted.generate(TRIPS, seed=4).checked(), ["c3-d3"])


def test_a_split_edge_leaves_the_flows_as_they_were(base, before, town_file, tmp_path):
    edge = busiest(before)
    split = f'<edge id="{edge}"><split pos="4" idAfter="second"/><split pos="120" idAfter="third"/></edge>'
    after = trajsim.adapt(base, scheme(town_file, tmp_path, edge=split)).generate(TRIPS, seed=4).checked()
    assert [[each for each in route if each not in ("second", "third")] for route in routes(after)] == routes(before)
    assert flow_on(after, "second") == flow_on(after, "third") == flow_on(before, edge)
    assert after.duration_s.sum() == pytest.approx(before.duration_s.sum(), rel=0.02)


@pytest.mark.parametrize("options", [["--offset.x", 500, "--offset.y", -70], ["--proj", "+proj=merc +lat_ts=52.5"]])
def test_other_ids_offsets_and_projections(logit_model, town_file, tmp_path, options):
    plain = tmp_path / "plain"
    sumo_programs.run("netconvert", "-s", town_file, "--plain-output-prefix", plain, "--proj.plain-geo")
    nodes = Path(f"{plain}.nod.xml")
    nodes.write_text("".join(line for line in nodes.read_text().splitlines(True) if "<location" not in line))
    files = ["-n", nodes, "-e", f"{plain}.edg.xml", "-x", f"{plain}.con.xml"]
    options = options if "--proj" in options else ["--proj.utm", *options]
    sumo_programs.run("netconvert", *files, *options, "--numerical-ids", "-o", tmp_path / "n.net.xml")
    network = trajsim.read_network(tmp_path / "n.net.xml")
    before, after = (each.generate(TRIPS, seed=4) for each in (logit_model, trajsim.adapt(logit_model, network)))
    places = [trips.network.to_lonlat(trips.network.start_xy)[trips.edges] for trips in (before, after)]
    np.testing.assert_allclose(*places, atol=1e-5)


def test_a_network_of_another_place_is_refused(logit_model, berlin):
    with pytest.raises(TrajsimError, match="not of the same place"):
        trajsim.adapt(logit_model, berlin)


def test_an_adapted_model_is_stored_adapted_again_and_stays_private(cli, base, before, town_file, tmp_path):
    base.replace(provenance="private").save(tmp_path / "base.trajsim")
    first = converted(town_file, tmp_path, edge=DIAGONAL, connection=TURNS, name="first")
    second = converted(first, tmp_path, edge='<edge id="c3-d3" speed="2"/>', name="second")
    for source, net, name in (("base", first, "first"), ("first", second, "second")):
        paths = [tmp_path / f"{each}.trajsim" for each in (source, name)]
        cli("adapt", paths[0], "--net", net, "-o", paths[1], "--html", tmp_path / "changes.html")
    assert "c3-d3" in (tmp_path / "changes.html").read_text()
    one, two = (trajsim.load(tmp_path / f"{name}.trajsim").generate(TRIPS, seed=4) for name in ("first", "second"))
    assert same_trips(one, trajsim.adapt(base, one.network).generate(TRIPS, seed=4))
    assert_only_the_concerned_differ(one, two, ["c3-d3"])
    assert two.provenance == "private"
    closed = trajsim.load(tmp_path / "second.trajsim").generate(TRIPS, seed=4, close=["new"])
    assert flow_on(closed, "new") == 0
    assert len(closed) == TRIPS


@pytest.mark.usefixtures("sumo_in_this_process")
def test_a_scheme_is_injected_live(cli, model_file, town_file, tmp_path):
    net = converted(town_file, tmp_path, edge='<edge id="c3-d3" allow="bus"/>')
    (tmp_path / "s.sumocfg").write_text(
        f'<configuration><net-file value="{net}"/><begin value="25200"/></configuration>'
    )
    counts = cli(
        "simulate", model_file, "--sumocfg", tmp_path / "s.sumocfg", "-n", 80, "--begin", "07:00", "--end", "07:10"
    )
    assert (counts["arrived"], counts["rerouted"], counts["removed"]) == (80, 0, 0)


def test_trips_are_repaired_only_around_what_changed(cli, town, town_file, tmp_path):
    long_way = along("a0 a1 a2 a3 b3 c3 d3 e3 f3 g3 g4 g5 g6 f6 e6")
    wanted = [long_way, along("a0 b0 b1 a1 a0 b0"), along("c3 d3 d4"), along("b3 c3 d3")]
    trips = trajsim.Trips.from_routes(town, wanted)
    trips.save(tmp_path / "t.parquet")
    net = converted(town_file, tmp_path, edge='<delete id="c3-d3"/>')
    command = ["adapt", tmp_path / "t.parquet", "--net", net, "-o", tmp_path / "new.parquet"]
    assert "--from-net" in cli.refusal(*command)
    report = cli(*command, "--from-net", town_file)
    assert (report["trips"], report["ends_moved"]) == (4, 2)
    after = trajsim.read_trips(tmp_path / "new.parquet", trajsim.read_network(net))
    repaired = after.route(0)
    assert (repaired[:2], repaired[-5:], after.route(1)) == (long_way[:2], long_way[-5:], wanted[1])
    assert len(repaired) <= len(long_way) + 2
    assert after.duration_s[1] == pytest.approx(trips.duration_s[1])
    assert after.duration_s[0] > trips.duration_s[0]


def test_csgan_keeps_its_people_and_follows_the_scheme(day_model, berlin, tmp_path):
    berlin.save(tmp_path / "berlin.net.xml")
    before = day_model.generate(200, seed=1)
    edge = busiest(before[before.vclasses == "passenger"])
    network = scheme(tmp_path / "berlin.net.xml", tmp_path, edge=f'<delete id="{edge}"/>')
    trajsim.adapt(day_model, network).save(tmp_path / "m.trajsim")
    after = trajsim.load(tmp_path / "m.trajsim").generate(200, seed=1).checked()
    assert after.trip_id == before.trip_id
    kept = [old == new for old, new in zip(routes(before), routes(after), strict=True) if edge not in old]
    assert np.mean(kept) > 0.95


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("stored/*/*.trajsim")), ids=lambda path: path.name
)
def test_released_models_are_adapted(path, tmp_path):
    stored = trajsim.load(path)
    stored.network.save(tmp_path / "old.net.xml")
    before = stored.generate(200, seed=1)
    adapted = trajsim.adapt(
        stored, scheme(tmp_path / "old.net.xml", tmp_path, edge=f'<delete id="{busiest(before)}"/>')
    )
    assert adapted.generate(200, seed=1).checked().trip_id == before.trip_id


def test_a_link_that_no_turn_enters_is_named(logit_model, town_file, tmp_path, caplog):
    trajsim.adapt(logit_model, scheme(town_file, tmp_path, edge=DIAGONAL))
    assert "No turn leads into the added edges -new, new" in caplog.text
