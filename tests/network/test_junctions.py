"""Junctions of known layouts, the names of their movements, and counts of those."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import trajsim
from support import routes
from trajsim import TrajsimError, sumo_programs
from trajsim.data import GOOD_GEH, Counts, geh
from trajsim.data.counts import Site
from trajsim.network import MOVEMENTS, Junctions, RoadNetwork
from trajsim.planning.calibration.pool import Pool
from trajsim.planning.calibration.usual_drivers import usual_drivers
from trajsim.planning.calibration.via_counts import with_routes_via
from trajsim.routing import Paths

ARMS = {"n": (0, 300), "e": (300, 0), "s": (0, -300), "w": (-300, 0)}
NORTH, EAST, SOUTH, WEST = 0, 90, 180, 270


def towards(bearing, metres=300):
    return metres * math.sin(math.radians(bearing)), metres * math.cos(math.radians(bearing))


@pytest.fixture
def build(tmp_path):
    def build(nodes, two_way="", one_way="", *, banned=(), shapes=None, ring="", lefthand=False):
        """Streets are runs of nodes, as in "w c e, n c s". A left-hand network is the mirror image, east for west."""
        runs = [run.split() for run in f"{two_way},{one_way},{ring}".split(",")]
        runs += [run.split()[::-1] for run in two_way.split(",")]
        sign = -1 if lefthand else 1
        points = [f'<node id="{name}" x="{sign * x}" y="{y}"/>' for name, (x, y) in nodes.items()]
        edges = []
        for a, b in (pair for run in runs for pair in pairwise(run)):
            bends = (shapes or {}).get(f"{a}-{b}") or (shapes or {}).get(f"{b}-{a}", [])[::-1]
            shape = " ".join(f"{sign * x},{y}" for x, y in (nodes[a], *bends, nodes[b]))
            edges.append(f'<edge id="{a}-{b}" from="{a}" to="{b}" speed="12" shape="{shape}"/>')
        if ring:
            edges.append(f'<roundabout edges="{" ".join(map("-".join, pairwise(ring.split())))}"/>')
        bans = [f'<delete from="{a}" to="{b}"/>' for a, b in banned]
        options = ["--offset.disable-normalization", "--lefthand", str(lefthand)]
        for kind, lines in (("node", points), ("edge", edges), ("connection", bans)):
            (tmp_path / f"{kind}.xml").write_text(f"<{kind}s>{''.join(lines)}</{kind}s>")
            options += [f"--{kind}-files", tmp_path / f"{kind}.xml"]
        sumo_programs.run("netconvert", *options, "-o", tmp_path / "net.xml")
        return Junctions(trajsim.read_network(tmp_path / "net.xml"))

    return build


def roundabout(build, radius=25, **options):
    ring = {f"r{arm}": (x * radius / 300, y * radius / 300) for arm, (x, y) in ARMS.items()}
    return build(ARMS | ring, "n rn, e re, s rs, w rw", ring="re rn rw rs re", **options)


def names(junctions, roads):
    return roads if roads is None else " ".join(sorted(junctions.network.tables.edge_ids[road] for road in roads))


def movements(junctions, node, bearing):
    """The exits to the left, through, right and back, for traffic that heads into a junction with a bearing."""
    junction = junctions.named(node)
    assert junction.entry(bearing) >= 0
    return [names(junctions, junction.exits(junction.entry(bearing), movement)) for movement in MOVEMENTS]


def between(junctions, *edges):
    return names(junctions, junctions.between(*junctions.network.index_of(edges)))


@pytest.mark.parametrize("lefthand", [False, True])
def test_a_crossroads_has_each_movement_that_is_not_banned(build, lefthand):
    junctions = build(ARMS | {"c": (0, 0)}, "w c e, n c s", banned=[("n-c", "c-s")], lefthand=lefthand)
    west, east = ("c-e", "c-w") if lefthand else ("c-w", "c-e")
    assert movements(junctions, "c", NORTH) == [west, "c-n", east, "c-s"]
    assert movements(junctions, "c", SOUTH) == [east, "", west, "c-n"]
    junction = junctions.named("c")
    assert names(junctions, [junction.exit(350)]) == "c-n"
    assert junction.entry(45) == junction.exit(135) == -1
    assert (between(junctions, "s-c", "c-n"), between(junctions, "n-c", "c-s")) == ("", None)
    assert names(junctions, [junctions.joining("s", "c")]) == "s-c"
    assert junctions.joining("s", "n") == junctions.joining("s", "nowhere") == -1
    assert junctions.named("nowhere") is None
    with pytest.raises(TrajsimError, match="not a movement"):
        junction.exits(junction.entry(NORTH), "ahead")


@pytest.mark.parametrize("skew", [0, 50])
def test_the_stem_of_a_t_has_no_through(build, skew):
    junctions = build(ARMS | {"c": (0, 0), "s": towards(SOUTH + skew)}, "w c e, c s")
    assert movements(junctions, "c", skew) == ["c-w", "", "c-e", "c-s"]
    assert movements(junctions, "c", EAST) == ["", "c-e", "c-s", "c-w"]
    assert junctions.named("c").entry(SOUTH) == -1


def test_a_fork_has_no_through_and_five_arms_have_two_to_one_side(build):
    fork = build({"c": (0, 0), "s": ARMS["s"], "a": towards(-30), "b": towards(30)}, "s c a, c b")
    assert movements(fork, "c", NORTH) == ["c-a", "", "c-b", "c-s"]
    star = build(ARMS | {"c": (0, 0), "x": towards(35)}, "w c e, n c s, c x", banned=[("s-c", "c-n")])
    assert movements(star, "c", NORTH) == ["c-w", "", "c-e c-x", "c-s"]


def test_a_skewed_or_curved_street_goes_through(build):
    skewed = build(ARMS | {"c": (0, 0), "n": towards(55), "s": towards(235)}, "w c e, n c s")
    assert movements(skewed, "c", 55) == ["c-w", "c-n", "c-e", "c-s"]
    nodes = {"c": (0, 0), "a": (-200, -200), "b": (-200, 200), "e": ARMS["e"]}
    curve = {"a-c": [(-10, -30), (0, -8)], "c-b": [(0, 8), (-10, 30)]}
    assert movements(build(nodes, "a c b, c e", shapes=curve), "c", 30)[:3] == ["", "c-b", "c-e"]


def test_headings_are_those_of_the_arms_and_not_of_their_flares(build):
    junctions = build(ARMS | {"c": (0, 0), "s": (-12, -300)}, "w c e, n c s", shapes={"s-c": [(-12, -8)]})
    assert movements(junctions, "c", NORTH) == ["c-w", "c-n", "c-e", "c-s"]


def test_staggered_arms_are_one_junction_but_two_side_streets_are_two(build):
    nodes = ARMS | {"a": (0, 0), "b": (20, 0)}
    staggered = build(nodes | {"n": (20, 300)}, "w a b e, s a, b n")
    assert movements(staggered, "b", NORTH) == ["a-w", "b-n", "b-e", "a-s"]
    assert between(staggered, "s-a", "b-n") == "a-b"
    apart = build(nodes | {"n": (20, -300)}, "w a b e, s a, b n")
    assert apart.named("a") is not apart.named("b")
    assert between(apart, "s-a", "b-n") is None


@pytest.mark.parametrize("lefthand", [False, True])
def test_two_dual_carriageways_cross_at_one_junction(build, lefthand):
    corners = {"sw": (-16, -16), "se": (16, -16), "ne": (16, 16), "nw": (-16, 16)}
    ends = {f"{name}x": (20 * x, y) for name, (x, y) in corners.items()}
    ends |= {f"{name}y": (x, 20 * y) for name, (x, y) in corners.items()}
    streets = "swx sw se sex, nex ne nw nwx, sey se ne ney, nwy nw sw swy"
    junctions = build(corners | ends, one_way=streets, lefthand=lefthand)
    far, near = "nw-nwx", "se-sex"
    left, right = (near, far) if lefthand else (far, near)
    assert movements(junctions, "nw", NORTH) == [left, "ne-ney", right, "sw-swy"]
    assert junctions.near(np.array([0, 0])) is junctions.named("se")


def test_a_frontage_road_goes_through_but_a_ramp_turns_off(build):
    nodes = ARMS | {"c": (0, 0), "f": (12, 0), "fn": (12, 300)}
    assert movements(build(nodes, "w c f e", "s c n, f fn"), "c", NORTH) == ["c-w", "c-n f-fn", "f-e", ""]
    ramp = build({"s": ARMS["s"], "c": (0, 0), "n": ARMS["n"], "x": towards(8)}, one_way="s c n, c x")
    assert movements(ramp, "c", NORTH) == ["", "c-n", "c-x", ""]


def test_a_slip_lane_belongs_to_its_junction(build):
    nodes = ARMS | {"c": (0, 0), "a": (0, -60), "b": (60, 0)}
    junctions = build(nodes, "w c b e, n c a s", "a b")
    assert junctions.named("a") is junctions.named("c") is junctions.named("b")
    assert movements(junctions, "c", NORTH) == ["c-w", "c-n", "b-e", "a-s"]
    assert {"a-b", "a-c", "c-b"} <= set(between(junctions, "s-a", "b-e").split())
    assert "a-c" in between(junctions, "s-a", "c-n").split()
    inner = junctions.joining("a", "c")
    assert names(junctions, junctions.at_end_of(inner).exits(inner, "left")) == "c-w"


def test_a_u_turn_inside_does_not_lift_a_ban(build):
    nodes = ARMS | {"a": (0, 0), "b": (20, 0), "n": (20, 300)}
    junctions = build(nodes, "w a b e, s a, b n", banned=[("s-a", "a-w")])
    assert movements(junctions, "a", NORTH)[0] == ""
    assert between(junctions, "s-a", "a-w") is None


@pytest.mark.parametrize(("radius", "lefthand"), [(25, False), (25, True), (110, False)])
def test_a_roundabout_is_one_junction(build, radius, lefthand):
    junctions = roundabout(build, radius, lefthand=lefthand)
    west, east = ("re-e", "rw-w") if lefthand else ("rw-w", "re-e")
    assert movements(junctions, "rn", NORTH) == [west, "rn-n", east, "rs-s"]
    assert junctions.near(np.array([0, 0])) is junctions.near(np.array([radius + 40, 0])) is junctions.named("rw")
    assert junctions.near(np.array([radius + 60, 0])) is None
    assert {"rs-re", "re-rn"} <= set(between(junctions, "s-rs", "rn-n").split())


def test_splitter_islands_belong_to_their_roundabout(build):
    nodes = dict(ARMS)
    for arm, bearing in zip("nesw", (NORTH, EAST, SOUTH, WEST), strict=True):
        nodes[f"{arm}tip"] = towards(bearing, 65)
        nodes |= {f"{arm}in": towards(bearing - 25, 25), f"{arm}out": towards(bearing + 25, 25)}
    ring = "sout sin eout ein nout nin wout win sout"
    streets = ",".join(f"{arm} {arm}tip" for arm in "nesw")
    junctions = build(nodes, streets, ",".join(f"{arm}out {arm}tip {arm}in" for arm in "nesw"), ring=ring)
    assert movements(junctions, "etip", NORTH) == ["wtip-w", "ntip-n", "etip-e", "stip-s"]


def test_bends_are_no_junctions(build):
    nodes = ARMS | {"c": (0, 0), "a": (0, -20), "b": (0, 80), "far": (0, 600), "side": (300, 300)}
    junctions = build(nodes, "w c e, s a c b n far, n side")
    assert junctions.near(np.array([0, -20])) is junctions.named("c")
    assert junctions.near(np.array([0, 80])) is None
    road = junctions.joining("s", "a")
    assert names(junctions, junctions.at_end_of(road).exits(road, "right")) == "c-e"
    assert between(junctions, "s-a", "b-n") == "a-c c-b"
    assert between(junctions, "s-a", "a-c") == ""
    assert between(junctions, "s-a", "n-far") is None


@pytest.mark.parametrize("is_one_way", [False, True])
def test_the_blocks_of_a_dense_grid_stay_apart(build, is_one_way):
    nodes = {f"{x}_{y}": (45 * x, 45 * y) for x in range(5) for y in range(5)}
    runs = [[f"{x}_{y}" for x in range(5)][:: (-1) ** y] for y in range(5)]
    runs += [[f"{x}_{y}" for y in range(5)][:: (-1) ** (x + 1)] for x in range(5)]
    junctions = build(nodes, **{"one_way" if is_one_way else "two_way": ",".join(map(" ".join, runs))})
    inside = [f"{x}_{y}" for x in (1, 2, 3) for y in (1, 2, 3)]
    assert all(np.allclose(junctions.named(node).xy, nodes[node]) for node in inside)


def test_a_model_stored_without_the_names_takes_them_from_its_file(build):
    network = roundabout(build, 110).network
    old = RoadNetwork(replace(network.tables, junction_ids=[], roundabout_edges=[]), network.compressed)
    assert old.fingerprint == network.fingerprint
    assert movements(Junctions(old), "rn", NORTH) == ["rw-w", "rn-n", "re-e", "rs-s"]


def turning_counts(junctions, vehicles):
    network = junctions.network
    links = [tuple(network.index_of(turn).tolist()) for turn in vehicles]
    sites = [Site("", (link,), via=junctions.between(*link)) for link in links]
    each = np.ones(len(sites), np.int64)
    count = np.array(list(vehicles.values()), float)
    return Counts(
        network,
        sites,
        each.cumsum() - 1,
        each * 28_800,
        each * 32_400,
        count,
        np.full(len(sites), "", object),
        each < 0,
    )


def test_a_turn_is_passed_over_the_roads_inside_its_junction_only(build):
    junctions = roundabout(build)
    counts = turning_counts(junctions, {("w-rw", "re-e"): 1, ("w-rw", "rs-s"): 1})
    ways = [
        "w rw rs re e",
        "w rw rs s rs re e",  # it leaves to the south, and then comes from there
        "w rw rs re",  # it ends inside, and the next route begins with the exit
        "re e",
        "n rn rw w rw rs re rn rw rs re e",  # it goes once round
    ]
    roads = [junctions.network.index_of(map("-".join, pairwise(way.split()))) for way in ways]
    paths = Paths(np.concatenate(roads), np.cumsum([0, *map(len, roads)]))
    exit_s = np.concatenate([10.0 * np.arange(1, len(each) + 1) for each in roads])
    assert np.column_stack(counts.passes(paths, exit_s)).tolist() == [[0, 0, 10], [1, 1, 10], [4, 0, 40]]


def test_calibration_meets_turning_counts_across_a_roundabout(build):
    junctions = roundabout(build)
    true = {("w-rw", "re-e"): 300, ("w-rw", "rn-n"): 40, ("w-rw", "rs-s"): 60, ("n-rn", "rn-n"): 25}
    model = trajsim.calibrate(junctions.network, counts=turning_counts(junctions, true), simulate=False)
    driven = [
        [edge for edge in route if edge.count("r") == 1] for route in routes(model.generate(begin="08:00", end="09:00"))
    ]
    made = [sum(turn in pairwise(route) for route in driven) for turn in true]
    assert geh(np.array(made), np.array(list(true.values()))).max() < GOOD_GEH


def test_calibration_adds_routes_across_a_junction_that_drivers_would_go_around(build):
    nodes = ARMS | {"a": (0, 0), "b": (20, 0), "n": (20, 300), "from": (0, -400), "to": (20, 400)}
    network = build(nodes, "w a b e, from s a, b n to, s n").network
    counts = turning_counts(Junctions(network), {("s-a", "b-n"): 200})
    around = Paths(network.index_of(["from-s", "s-n", "n-to"]), np.array([0, 3]))
    one = np.ones(1, np.int64)
    pool = Pool(network, around, one, 0 * one, np.ones((1, 1), np.float32), ends=None)
    route_choice = usual_drivers(network)
    added = with_routes_via(pool, counts, route_choice, 8, np.random.default_rng(0)).paths
    assert added.rows > 1
    assert counts.passes(added, np.zeros(len(added.nodes)))[0].tolist() == list(range(1, added.rows))
