"""Counts, matrices and zones as people have them."""

import datetime as dt

import geopandas
import openpyxl
import pytest
import shapely
from hypothesis import given, strategies as st

import trajsim
from studies import quarters_file
from support import LAT, LON, STEP_LAT, STEP_LON, along, drive
from trajsim import TrajsimError

EAST = f"{LON + 2.5 * STEP_LON},{LAT + 3 * STEP_LAT + 0.0001}"  # beside c3-d3


def rows_of(counts):
    return {(*counts.label(row).values(), counts.count[row]) for row in range(len(counts))}


def read(text, town, folder, **options):
    (folder / "counts.csv").write_text(text, encoding="utf-8")
    return trajsim.read_counts(folder / "counts.csv", town, **options)


@pytest.mark.parametrize(
    "text",
    [
        "edge,begin,end,count\nc3-d3,08:00,09:00,1200",
        "\ufeffSurvey 2024\n\nEdge ID;Start time;End time;Volume\r\nc3-d3;8:00;8:59;1200,0\r\n",
        'edge,begin,end,count\nc3-d3,8:00 AM,9:00 AM,"1,200"',
        "edge,begin,end,count\nc3-d3,28800,32400,1 200",
        "edge,from,to,count\nc3-d3,08:00,09:00,1200",
        "edge,time,count\nc3-d3,08:00-09:00,1200",
        "edge,hour,count\nc3-d3,8,1200",
        "edge,08:00-09:00\nc3-d3,1200",
        "edge,begin,end,count\nc3-d3,2024-05-06T06:00Z,2024-05-06T07:00Z,1200",
        "edge,begin,end,count\nc3-d3,2024-05-06 08:00,2024-05-06 09:00,1100\n"
        "c3-d3,2024-05-07 08:00,2024-05-07 09:00,1300",
        "edge,date,begin,end,count\nc3-d3,14.05.2024,08:00,09:00,1000\nc3-d3,15.05.2024,08:00,09:00,1400",
        "edge,lane,begin,end,count\nc3-d3,1,08:00,09:00,500\nc3-d3,2,08:00,09:00,700",
        f"lon,lat,direction,begin,end,count\n{EAST},EB,08:00,09:00,1200",
        f"longitude,latitude,bearing,begin,end,count\n{EAST},80,08:00,09:00,1200",
        f"edge,lon,lat,direction,begin,end,count\n,{EAST},Eastbound,08:00,09:00,1200",
        '<data><interval begin="28800" end="32400"><edge id="c3-d3" entered="1100" departed="100"/></interval></data>',
    ],
)
def test_each_way_to_write_a_count_gives_the_same(text, town, tmp_path):
    assert rows_of(read(text, town, tmp_path)) == {("c3-d3", "08:00-09:00", 1200)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("edge,aadt\nc3-d3,9000", {("c3-d3", "00:00-24:00", 9000)}),
        ("edge,begin,end,count\nc3-d3,23:00,00:00,5", {("c3-d3", "23:00-24:00", 5)}),
        ("edge,begin,end,flow (veh/h)\nc3-d3,08:00,08:15,400", {("c3-d3", "08:00-08:15", 100)}),
        (
            "edge,begin,count\nc3-d3,08:00,1\nc3-d3,08:15,0\nc3-d3,08:30,",
            {("c3-d3", "08:00-08:15", 1), ("c3-d3", "08:15-08:30", 0)},
        ),
        (
            "edge,date,daily count\nc3-d3,2024-05-10,9\nc3-d3,2024-05-11,4",
            {("c3-d3", "00:00-24:00", 9), ("c3-d3", "00:00-24:00 on a day off", 4)},
        ),
        ("edge,begin,end,count\nc3-d3,2024-05-06,2024-05-08,18", {("c3-d3", "00:00-24:00", 9)}),
        ("edge,direction,aadt\nc3-d3,both,9", {("c3-d3 + d3-c3", "00:00-24:00", 9)}),
        (
            f"lon,lat,direction,aadt\n{EAST},two-way,9\n{EAST},W,4",
            {("c3-d3 + d3-c3", "00:00-24:00", 9), ("d3-c3", "00:00-24:00", 4)},
        ),
        ("from,to,aadt\nc3-d3,d3-d4,9", {("c3-d3 > d3-d4", "00:00-24:00", 9)}),
        (
            "edge,hour,cars,HGV\nc3-d3,8,9,2",
            {("c3-d3", "08:00-09:00", "passenger", 9), ("c3-d3", "08:00-09:00", "truck", 2)},
        ),
        ("edge,hour,class,count\nc3-d3,8,rigid HGV,9\nc3-d3,8,lorry,2", {("c3-d3", "08:00-09:00", "truck", 11)}),
        (
            '<data><interval begin="0" end="1:00:00">'
            '<edgeRelation from="c3-d3" to="d3-d4" count="7"/></interval></data>',
            {("c3-d3 > d3-d4", "00:00-01:00", 7)},
        ),
    ],
)
def test_other_kinds_of_count(text, expected, town, tmp_path):
    assert rows_of(read(text, town, tmp_path)) == expected


def test_what_is_left_out_or_snapped_is_shown(town, tmp_path):
    rows = [
        "c3-d3,,,,5",
        "a0-b0,,,,7",
        "a0-b0,,,,7",
        "a1-b1,,,,",
        "a2-b2,,,,n/a",
        "gone,,,,3",
        f",{EAST},N,1",
        f",{EAST},W,1",
    ]
    report = read("\n".join(["edge,lon,lat,direction,count", *rows]), town, tmp_path, begin="08:00", end="09:00").report
    assert report["left_out"] == {
        "blank": 1, "no number": 1, "a copy of another row": 1, "on an edge that the network lacks": 1,
        "no road of that direction within 50 m": 1,
    }  # fmt: skip
    assert [(each["edge"], each["metres"]) for each in report["snapped"]] == [("d3-c3", 11)]


@pytest.mark.parametrize(
    ("text", "message", "advice"),
    [
        ("edge,count\nc3-d3,5", "does not say when", {"begin": "00:00", "end": "24:00"}),
        ("edge,hour,Anzahl\nc3-d3,8,5", "no count column", {"columns": {"count": "Anzahl"}}),
        ("edge,hour,class,count\nc3-d3,8,OGV2,5", "class 'OGV2'", {"classes": {"OGV2": "truck"}}),
        ("edge,date,hour,count\nc3-d3,03/06/2024,8,5", "day or the month", {"date_order": "day-first"}),
        ("x,y,direction,aadt\n391880,5818260,E,5", "not in degrees", {"crs": "EPSG:25833"}),
    ],
)
def test_the_advice_of_a_refusal_works(text, message, advice, town, tmp_path):
    with pytest.raises(TrajsimError, match=message):
        read(text, town, tmp_path)
    assert read(text, town, tmp_path, **advice).count.tolist() == [5]


def test_a_workbook_has_a_day_on_each_sheet(town, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the survey"])
    for count in (100, 300):
        sheet = book.create_sheet()
        for row in (
            ["Counts"],
            ["edge", "begin", "end", "count"],
            ["c3-d3", dt.time(23), dt.timedelta(hours=24), count],
        ):
            sheet.append(row)
    book.save(tmp_path / "counts.xlsx")
    with pytest.raises(TrajsimError, match="differ in 'worksheet'"):  # they could as well be lanes
        trajsim.read_counts(tmp_path / "counts.xlsx", town)
    counts = trajsim.read_counts(tmp_path / "counts.xlsx", town, columns={"date": "worksheet"})
    assert rows_of(counts) == {("c3-d3", "23:00-24:00", 200)}
    assert counts.report["left_out"] == {"on a worksheet with another header": 1}


def test_what_sumo_writes_is_read_as_what_it_drove(town, tmp_path):
    trips = trajsim.Trips.from_routes(town, [along("b3 c3 d3 e3")] * 7 + [along("c3 d3 d4")] * 4)
    trajsim.export(trips, "sumo", tmp_path)
    times = 'period="3600" begin="28800"'
    (tmp_path / "more.xml").write_text(
        f'<additional><edgeData id="e" file="edges.xml" {times}/><laneData id="l" file="lanes.xml" {times}/>'
        '<inductionLoop id="north" lane="c3-d3_0" pos="90" period="3600" file="loops.xml"/></additional>'
    )
    drive("-c", tmp_path / "scenario.sumocfg", "-a", tmp_path / "more.xml", "--end", 32400, folder=tmp_path)
    for name in ("edges", "lanes", "loops"):
        assert ("c3-d3", "08:00-09:00", 11) in rows_of(trajsim.read_counts(tmp_path / f"{name}.xml", town))
    (tmp_path / "more.xml").rename(tmp_path / "elsewhere")
    with pytest.raises(TrajsimError, match="where the loop 'north' lies"):
        trajsim.read_counts(tmp_path / "loops.xml", town)
    assert len(trajsim.read_counts(tmp_path / "loops.xml", town, detectors=tmp_path / "elsewhere")) == 1


@given(st.lists(st.integers(0, 20_000), min_size=1, max_size=24), st.sampled_from(["{}", '"{:,}"', "{:.1f}"]))
def test_the_total_survives_any_spelling(town, tmp_path_factory, numbers, form):
    text = "edge,hour,count\n" + "".join(f"c3-d3,{hour},{form.format(each)}\n" for hour, each in enumerate(numbers))
    assert read(text, town, tmp_path_factory.mktemp("counts")).count.sum() == sum(numbers)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("origin,destination,begin,end,count\n1,2,07:30,08:30,40\n2,1,07:30,08:30,2.5\n1,1,07:30,08:30,0", {}),
        (",1,2,Total\n1,0,40,40\n2,2.5,,2.5\nTotal,2.5,40,42.5", {"begin": "07:30", "end": "08:30"}),
        ("Matrix 2024\nfrom/to;01;02\n01;-;40\n02;2,5;-", {"begin": "07:30", "end": "08:30"}),
        ("$OR;D2\n* From-Time To-Time\n7.30 8.30\n* Factor\n0.5\n* trips\n1 2 80\n2 1 5\n", {}),
        ('<data><interval id="car" begin="27000" end="30600"><tazRelation from="1" to="2" count="40"/>'
         '<tazRelation from="2" to="1" count="2.5"/></interval></data>', {}),
    ],
)  # fmt: skip
def test_each_way_to_write_a_matrix_gives_the_same(text, options, town, tmp_path):
    (tmp_path / "zones.xml").write_text('<tazs><taz id="1" edges="a0-b0"/><taz id="2" edges="f5-f6"/></tazs>')
    (tmp_path / "od.txt").write_text(text)
    matrix = trajsim.read_matrix(tmp_path / "od.txt", trajsim.read_zones(tmp_path / "zones.xml", town), **options)
    columns = matrix.origin, matrix.destination, matrix.begin_s, matrix.end_s, matrix.count
    assert list(zip(*columns, strict=True)) == [(0, 1, 27000, 30600, 40), (1, 0, 27000, 30600, 2.5)]


def test_a_matrix_with_an_unknown_zone_is_refused(town, tmp_path):
    (tmp_path / "od.csv").write_text("origin,destination,count\nSW,NE,4\nSW,Mars,1")
    with pytest.raises(TrajsimError, match="from 'SW' to 'Mars' has a zone"):
        trajsim.read_matrix(tmp_path / "od.csv", trajsim.read_zones(quarters_file(tmp_path / "z.xml", town), town))


def test_polygons_in_any_system_hold_the_roads_within_them(town, tmp_path):
    boxes = [
        shapely.box(LON + 0.2 * STEP_LON, LAT - STEP_LAT / 4, LON + 0.8 * STEP_LON, LAT + STEP_LAT / 4),
        shapely.box(LON + 7 * STEP_LON, LAT, LON + 8 * STEP_LON, LAT + STEP_LAT),
    ]
    frame = geopandas.GeoDataFrame({"area": [1, 2], "TAZ": [7.0, 8.0]}, geometry=boxes, crs=4326)
    frame.to_crs(3857).to_file(tmp_path / "zones.gpkg")
    zones = trajsim.read_zones(tmp_path / "zones.gpkg", town)
    assert zones.names == ["7", "8"]
    assert town.edge_ids.take(zones.road[zones.zone == 0]).to_pylist() == ["a0-b0", "b0-a0"]
    assert zones.report["served_by_the_nearest_roads"] == ["8"]
