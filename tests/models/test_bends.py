"""A trip of a day goes through the cells that the day passes. The town's blocks are 200 m long."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import trajsim
from schemes import scheme
from support import LAT, LON, NOON_MS, STEP_LAT, STEP_LON, along
from trajsim.data import Frame, Grid
from trajsim.models.csgan.bends import Bends, joined
from trajsim.models.csgan.carrying import carried_trips_of_days
from trajsim.planning.relation import relate
from trajsim.routing import Paths

GRID = Grid(32633, 100.0)
ARCH = [(0.5, 0), (2.5, 2), (3.5, 2), (5.5, 0)]  # 1,800 m by these streets, and 1,000 m between its ends


def cells_at(points):
    column, row = np.array(points, float).T
    return GRID.cell_at(GRID.to_xy(LON + column * STEP_LON, LAT + row * STEP_LAT))[None]


def day_through(points):
    frame = Frame(GRID, "Europe/Berlin", 43_200_000, 60_000, len(points))
    return trajsim.Days(frame, pa.array(["one"]), np.array([NOON_MS]), cells_at(points))


@pytest.mark.parametrize("router", [None, "logit_model"])
def test_a_trip_drives_the_kilometres_of_its_way_and_not_those_between_its_ends(town, router, request):
    router = router and request.getfixturevalue(router)
    bent, straight = (trajsim.trips_of_days(day_through(way), town, router=router) for way in (ARCH, ARCH[::3]))
    assert (len(bent.checked()), list(bent.extras)) == (1, ["person_id", "mode"])
    assert {"c2-d2", "d2-e2"} <= set(bent.route(0))
    assert bent.driven_m[0] == pytest.approx(1800, abs=420)  # a stay's road may face either way
    assert bent.driven_m[0] > straight.driven_m[0] + 350


def test_only_a_cell_that_the_fastest_route_misses_holds_it(town):
    od = town.index_of(["a3-b3", "f3-g3"])[:, None].repeat(3, axis=1)
    cells = cells_at([(2.5, 3), (2.5, 5), (2.5, 30)]).T  # on the fast row, beside it, and off the map
    assert Bends(town, GRID).stops(od, cells)[:, 1].tolist() == [-1, town.index_of(["c5-d5"])[0], -1]


def test_a_walk_does_not_list_a_road_that_it_only_touches(town):
    legs = town.index_of(["a0-b0", "b0-b1", "b0-b1", "b0-c0"])
    route = joined(town.view("pedestrian"), Paths(legs, np.array([0, 2, 4])), np.array([0, 0]))
    assert route.nodes.tolist() == town.index_of(along("a0 b0 c0")).tolist()


@pytest.mark.parametrize("router", [False, True])
def test_a_scheme_does_not_straighten_a_trip(town, town_file, tmp_path, router, logit_model):
    day = day_through(ARCH)
    before = trajsim.trips_of_days(day, town)
    closed = before.route(0)[before.route(0).index("c2-d2") - 1]
    network = scheme(town_file, tmp_path, edge=f'<delete id="{closed}"/>')
    options = trajsim.DrawOptions(router=trajsim.adapt(logit_model, network) if router else None)
    after = carried_trips_of_days(day, [(town, relate(town, network))], network, day.speed_kmh, options).checked()
    assert {"c2-d2", "d2-e2"} <= set(after.route(0))
    assert list(after.extras) == ["person_id", "mode"]


def test_each_piece_of_a_trip_in_a_district_keeps_to_its_own_part_of_the_way(town, town_file, tmp_path, logit_model):
    """The district is the three southern rows, which the trip leaves in the west and enters again in the east."""
    day = day_through([(0, 0.5), (0, 1.5), (2.5, 3), (4.5, 3), (6, 1.5), (6, 0.5)])
    rows = ",".join(edge for edge in town.tables.edge_ids if max(edge[1], edge[-1]) < "3" and len(edge) > 3)
    network = scheme(town_file, tmp_path, "--keep-edges.explicit", rows)
    earlier = [(town, relate(town, network, cut_out=True))]
    options = trajsim.DrawOptions(router=trajsim.adapt(logit_model, network, cut_out=True))
    pieces = carried_trips_of_days(day, earlier, network, day.speed_kmh, options).checked()
    assert len(pieces) == 2
    assert pieces.driven_m.max() < 900


def test_walks_that_are_driven_for_lack_of_lanes_are_counted(town):
    day = day_through(ARCH)
    walk = replace(day, modes=np.ones_like(day.cells), mode_names=("", "walk"))
    report = trajsim.trips_of_days(walk, town).report
    assert (report["modes"]["drive"], report["driven_for_lack_of_lanes"]) == (1, 1)
