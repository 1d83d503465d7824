"""Lines of a table that share a point but not a level."""

import geopandas
import pandas as pd
import pytest
import shapely

import trajsim
from trajsim import TrajsimError

# The low road runs from west to east, and the high road from south to north, through the middle.
PLACES = {"W": (0, 0), "M": (5, 0), "E": (10, 0), "S": (5, -3), "N": (5, 3), "n": (6, 3)}
CROSSING = ["WM", "ME", "SM", "MN"]


def line(places, heights=None):
    points = [(13.4 + PLACES[each][0] / 1000, 52.5 + PLACES[each][1] / 1000) for each in places]
    return shapely.LineString([(*xy, z) for xy, z in zip(points, heights, strict=True)] if heights else points)


def table(path, lines, heights=None, **columns):
    shapes = [line(*each) for each in zip(lines, heights or [None] * len(lines), strict=True)]
    if path.suffix == ".csv":
        pd.DataFrame({"id": lines, "wkt": [each.wkt for each in shapes]} | columns).to_csv(path, index=False)
    else:
        geopandas.GeoDataFrame({"roadid": lines} | columns, geometry=shapes, crs=4326).to_file(path)
    return path


def joined(network):
    """The pairs of rows that some turn joins."""
    source = network.source_ids.to_pylist()
    turns = zip(network.graph.tail.tolist(), network.graph.head.tolist(), strict=True)
    return {" ".join(sorted([source[a], source[b]])) for a, b in turns if source[a] != source[b]}


def is_an_overpass(path, **options):
    network = trajsim.build_network(path, **options)
    assert (len(joined(network)), network.report["overpasses"]) in ((2, 1), (6, 0))
    return joined(network) == {"ME WM", "MN SM"}


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("r.csv", {"F_ZLEV": [0, 0, 0, 1], "T_ZLEV": [0, 0, 1, 0]}),
        ("r.csv", {"F_ELEV": [30.2, 30.9, 30, 36.1], "T_ELEV": [30.1, 30, 36.4, 30]}),
        ("r.csv", {"FromLevel": ["", "", "", "1"], "ToLevel": ["", "", "1", ""]}),
        ("r.gpkg", {"NodeLevelF": list("MMMQ"), "NodeLevelT": list("MMQM")}),
        ("r.shp", {"startGrade": [0, 0, 0, 1], "endGradeSe": [0, 0, 1, 0]}),
        ("r.csv", {"startGradeSeparation": [0, 0, 0, 1], "endGradeSeparation": [0, 0, 1, 0]} | {
            "startNode": list("WMSM"), "endNode": list("MEMN")}),
        ("r.csv", {"layer": ["", "", "1", "1"]}),
        ("r.geojson", {"bridge": [None, None, "yes", "viaduct"]}),
        ("r.csv", {"layer": [0, 0, 0, 0], "bridge": list("FFFF"), "tunnel": list("TTFF")}),
    ],
)  # fmt: skip
def test_columns_of_levels_make_an_overpass(tmp_path, name, columns):
    assert is_an_overpass(table(tmp_path / name, CROSSING, **columns))


@pytest.mark.parametrize("name", ["r.csv", "r.gpkg"])
@pytest.mark.parametrize(
    ("heights", "is_apart"),
    [
        ([(0, 0), (0, 0), (0, 6), (6, 0)], True),
        ([(0, 0), (0, 0), (0, 1), (1, 0)], True),
        ([(80, 81.2), (80.7, 80), (80, 86.5), (87, 80)], True),
        ([(80, 81.2), (80.7, 80), (80, 82.1), (81.9, 80)], False),
        ([(0, 0), (0, 0), (80, 82), (82, 80)], False),
    ],
)
def test_the_third_coordinate_makes_an_overpass_and_its_noise_does_not(tmp_path, name, heights, is_apart):
    assert is_an_overpass(table(tmp_path / name, CROSSING, heights)) is is_apart


def test_heights_in_feet_have_the_same_tolerance():
    ends = [((-900, 0, 99), (0, 0, 99)), ((0, 0, 99), (900, 0, 99)), ((0, -900, 99), (0, 0, 104))]
    shapes = [shapely.LineString([(x + 990_000, y + 200_000, z) for x, y, z in each]) for each in ends]
    assert len(joined(trajsim.build_network(geopandas.GeoDataFrame(geometry=shapes, crs=2263)))) == 3


@pytest.mark.parametrize(
    "levels", [{"layer": [0, 1]}, {"F_ZLEV": [0, 0], "T_ZLEV": [0, 1]}, {"heights": [(9, 9, 9), (9, 15, 15, 9)]}]
)
def test_lines_that_share_an_inner_point_are_neither_joined_nor_cut(tmp_path, levels):
    network = trajsim.build_network(table(tmp_path / "r.csv", ["WME", "SMMN"], **levels))
    assert (len(network), joined(network), network.report["overpasses_at"]) == (4, set(), [[13.405, 52.5]])


@pytest.mark.parametrize(
    ("lines", "layer", "pairs"),
    [
        (["SM", "MN"], [0, 1], 1),
        (CROSSING, [0, 0, 0, 1], 6),
        (["WM", "ME", "MN", "Mn"], [0, 0, 1, 1], 6),
        (["SMN", "WM"], [1, 0], 1),
    ],
)
def test_a_bridge_joins_the_roads_at_its_ends_and_its_ramps(tmp_path, lines, layer, pairs):
    network = trajsim.build_network(table(tmp_path / "r.csv", lines, layer=layer))
    assert (len(joined(network)), network.report["overpasses"]) == (pairs, 0)


def test_a_road_that_ends_under_a_bridge_does_not_join_it(tmp_path):
    path = table(tmp_path / "r.csv", ["WM", "SM", "MN"], F_ZLEV=[0, 0, 1], T_ZLEV=[0, 1, 0])
    assert joined(trajsim.build_network(path)) == {"MN SM"}


@pytest.mark.parametrize(
    "columns", [{"level": [3, 3, 1, 1]}, {"level": [0, 0, 1, 1], "u": list("WMSM"), "v": list("MEMN")}]
)
def test_a_doubtful_column_is_named_and_used_only_if_chosen(tmp_path, columns):
    path = table(tmp_path / "r.csv", CROSSING, **columns)
    assert not is_an_overpass(path)
    assert trajsim.build_network(path).report["levels_not_used"][0].startswith("level (")
    assert is_an_overpass(path, columns={"level": "level"})


def test_levels_can_be_named_or_turned_off(tmp_path):
    path = table(tmp_path / "r.csv", CROSSING, [(0, 0), (0, 0), (0, 6), (6, 0)], a=[0, 0, 0, 1], b=[0, 0, 1, 0])
    assert not is_an_overpass(path, columns={"level": ""})
    assert is_an_overpass(path, columns={"from_level": "a", "to_level": "b"})
    with pytest.raises(TrajsimError, match="one end only"):
        trajsim.build_network(path, columns={"from_level": "a"})
    with pytest.raises(TrajsimError, match="holds no levels"):
        trajsim.build_network(path, columns={"level": "id"})
