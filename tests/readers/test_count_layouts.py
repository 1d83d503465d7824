"""Counts in the shapes that agencies publish. Each table is made up, and has a known answer."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import trajsim
from support import LAT, LON, STEP_LAT, STEP_LON, along
from trajsim import TrajsimError
from trajsim.cli import run

MID = f"{LON + 2.5 * STEP_LON},{LAT + 3 * STEP_LAT}"  # of c3-d3
D3 = f"{LON + 3 * STEP_LON},{LAT + 3 * STEP_LAT}"
HOURS = [f"h{hour:02d}" for hour in range(1, 25)]


@pytest.fixture
def read(town, tmp_path):
    def read(*texts, sites=None, **options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8")
        if sites:
            options["sites"] = tmp_path / "sites.csv"
            options["sites"].write_text(sites, encoding="utf-8")
        return trajsim.read_counts(paths, town, **options)

    return read


def at_eight(counts):
    """The vehicles from 08:00 to 09:00 on a working day, by edges and class."""
    sums = {}
    for row in np.flatnonzero((counts.begin_s >= 8 * 3600) & (counts.end_s <= 9 * 3600) & ~counts.is_off):
        key = f"{counts.label(row)['edge']} {counts.vclass[row]}".strip()
        sums[key] = round(sums.get(key, 0) + counts.count[row], 6)
    return sums


def quarters(line, *, by_end=False):
    times = ["08:00", "08:15", "08:30", "08:45", "09:00"][by_end:][:4]
    return "".join("\n" + line.format(time=time, n=n) for time, n in zip(times, (91, 111, 115, 95), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "edge,Lane No,begin,end,count\nc3-d3,1,08:00,09:00,220\nc3-d3,2,08:00,09:00,192",
        "edge,lane,hour,count\nc3-d3,1,8,220\nc3-d3,2,8,192\nc3-d3,Total,8,412",
        "edge,lane,hour,count\n" + "\n".join(
            f"c3-d3,{lane},{hour},{n + hour - 8 + (hour - 8) * (lane == 0)}"
            for hour in (7, 8, 9) for lane, n in ((0, 412), (1, 220), (2, 192))
        ),
        "edge,Hour,Lane 1 Flow (Veh/Hour),Lane 2 Flow (Veh/Hour),Flow (Veh/Hour)\nc3-d3,2024-05-14 08:00,220,192,412",
        "edge,lane,hour,count\nc3-d3,1,8,220\nc3-d3,2,8,192\nc3-d3,,8,412",
        "edge,hour,count\nc3-d3,8,412\nc3-d3,8,412",
        "edge,date,hour,quarter,count" + "".join(f"\nc3-d3,2024-05-14,8,{q},103" for q in (1, 2, 3, 4)),
        "edge,Yr,M,D,HH,MM,Vol" + quarters("c3-d3,2024,5,14,{time},{n}").replace(":", ",") + "\nc3-d3,2024,5,18,8,0,7",
        "edge,date,count" + quarters("c3-d3,2024-05-14 {time},{n}"),
        "edge,Time Period Ending,Total Volume" + quarters("c3-d3,{time},{n}", by_end=True),
        "edge,time,count\nc3-d3,08:29,200\nc3-d3,08:59,212",
        "edge,begin,end,count\nc3-d3,08:00,08:30,200\nc3-d3,08:30,09:00,212\nc3-d3,08:00,09:00,412",
        "edge,hour,count" + "".join(f"\nc3-d3,{hour},{412 if hour == 9 else hour}" for hour in range(1, 25)),
        f"edge,{','.join(HOURS)},day total\nc3-d3,{','.join('412' if h == 'h09' else '1' for h in HOURS)},435",
        "edge,7:00-8:00AM,8:00-9:00AM,8:00-9:00PM\nc3-d3,1,412,2",
        "edge,start,end,count\nc3-d3,45426.33333333,45426.375,412",
        "edge,time,intensidad\nc3-d3,08:00,400\nc3-d3,08:30,424",
        "edge,hour,count,speed,occupancy,heavy %,cars share\nc3-d3,8,412,44,7,8,0.9",
        "edge,hour,count,cars,trucks\nc3-d3,8,412,92,8",
        "edge,hour,0 - 520 cm,521+ cm,Total Volume\nc3-d3,8,400,12,412",
        "edge,date,hour,count\nc3-d3,2024-05-14,8,412\nc3-d3,2024-05-15,8,-1",
        "Messquerschnitt;Datum;Stunde;q_kfz\nc3-d3;14.05.2024;8;412",
        "edge,Uhrzeit bis,Kfz\nc3-d3,09:00,412\nc3-d3,10:00,5",
        "Hour ending\nedge,time,count\nc3-d3,09:00,412\nc3-d3,10:00,5",
        "edge,time,AM/PM,count\nc3-d3,8:00,AM,412\nc3-d3,9:00,AM,5\nc3-d3,8:00,PM,7",
        "edge,time,count\nc3-d3,8.00,200\nc3-d3,8.30,212",
        "edge,time,value,unit\nc3-d3,08:00,400,veh/h\nc3-d3,08:30,424,veh/h",
        "edge,hour,count\nc3-d3,7,5\n,8,412",
        "edge,hour,Mon,Tue,Sun,5 Day Ave\nc3-d3,8,400,424,7,412",
        f"lon,lat,direction,hour,count\n{MID},From West,8,412",
        "time,c3-d3\n08:00,412\n09:00,5",
        "edge,direction,hour,count\nd3-c3,EB,8,412",
        f"name,lon,lat,hour,count\nHigh Street eastbound,{MID},8,412",
        "edge, begin, end, count,\n\"c3-d3\", \"08:00\", 09:00, 412,,\nc3-d3,09:00,10:00",
    ],
)  # fmt: skip
def test_each_layout_gives_the_vehicles_of_the_hour(text, read):
    assert at_eight(read(text)) == {"c3-d3": 412}


@pytest.mark.parametrize(
    "text",
    [
        "edge,hour,cars_and_taxis,hgvs_2_axle,hgvs_3_axle,all_hgvs,all_motor_vehicles\nc3-d3,8,381,20,11,31,412",
        "edge,hour,q_kfz,v_kfz,q_pkw,v_pkw,q_lkw,v_lkw\nc3-d3,8,412,44,381,45,31,39",
        "edge,hour,class,count\nc3-d3,8,Light,381\nc3-d3,8,Heavy,31\nc3-d3,8,All,412",
        "edge,day,hour,class,count\nc3-d3,Tue,8,car,381\nc3-d3,Tue,8,lorry,62\nc3-d3,Wed,8,car,381",
        "edge,hour,cars,trucks,pedestrians\nc3-d3,8,381,31,50",
        '<meandata><interval begin="28800" end="32400" id="passenger"><edge id="c3-d3" entered="381"/></interval>'
        '<interval begin="28800" end="32400" id="truck"><edge id="c3-d3" entered="31"/></interval></meandata>',
    ],
)
def test_classes_are_counted_once(text, read):
    assert at_eight(read(text)) == {"c3-d3 passenger": 381, "c3-d3 truck": 31}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("edge,Strip,hour,count\nc3-d3,a,8,220\nc3-d3,b,8,192", "differ in 'Strip'"),
        ("edge,hour,count\nc3-d3,8,220\nc3-d3,8,192", "no column tells them apart"),
        ("edge,hour,flow 2023,flow 2019\nc3-d3,8,412,300", "several columns"),
        ("edge,hour,status,count\nc3-d3,8,ok,412\nc3-d3,9,ok,5\nc3-d3,8,bad,7", "may mark faulty rows"),
        ("edge,date,hour,count\nc3-d3,240514,8,412", "could begin with the year"),
        ("edge,begin,end,count\nc3-d3,480,540,412", "could be in"),
        ("edge,time,count\nc3-d3,08:00,412", "how long its intervals are"),
        (f"lon,lat,direction,hour,count\n{LON + 3 * STEP_LON},{LAT + 3.5 * STEP_LAT},1,8,412", "a code or degrees"),
        (
            "edge,time,flow" + "".join(
                f"\nc3-d3,{8 + at // 4}:{15 * (at % 4):02d},{4 * n}"
                for at, n in enumerate([91, 111, 115, 95, *range(8)])
            ),
            "multiples of 4",
        ),
        ("edge,Strip,hour,count\nc3-d3,a,8,206\nc3-d3,b,8,206\nc3-d3,a,9,5\nc3-d3,b,9,5", "differ in 'Strip'"),
    ],
)  # fmt: skip
def test_the_first_advice_of_a_refusal_gives_the_right_value(text, message, read):
    with pytest.raises(TrajsimError, match=message) as refusal:
        read(text)
    name, value = re.search(r"`(\w+)=([^`]+)`", str(refusal.value)).groups()
    value = "minutes" if name == "time_unit" else ast.literal_eval(value)
    assert list(at_eight(read(text, **{name: value})).values()) == [412]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("edge,date,count\nc3-d3,2024-05-14,330", {}, "dates, but no time of day"),
        ("edge,aadt\nc3-d3,2400", {"begin": "07:00", "end": "09:00"}, "'aadt' holds totals of a whole day"),
        ("edge,hour,cars,OGV1,buses\nc3-d3,8,300,20,5", {}, "'OGV1' stands among classes"),
        ("edge,hour,total,cars,trucks\nc3-d3,8,400,381,310", {}, "add up to 691"),
        ("edge;hour;count\nc3-d3;8;1.125", {}, "1.125 could have a decimal point"),
        ("edge,hour,count\nc3-d3,8,412", {"directions": {"1": "N"}}, "`directions` has no effect"),
        ("from,to,hour,probability\nc3-d3,d3-e3,8,1", {}, "turn ratios alone"),
        ("edge,hour,cars,OGV1,total\nc3-d3,8,300,20,320", {}, "'OGV1' stands among classes"),
        ("edge,time,count\nc3-d3,10:00,1\nc3-d3,11:00,1\nc3-d3,12:00,2\nc3-d3,1:00,3", {}, "go on from 12 to 1"),
        ("edge,time,flow\nc3-d3,08:00,601\nc3-d3,08:05,722", {}, "are called a flow"),
        ("edge,hour,Lane 1,Total\nc3-d3,8,220,412", {}, "'count': 'Total'"),
        ("edge,begin,end,count\nc3-d3,08:00,09:00,5", {"every_row": {"minutes": "15"}}, "`every_row` has no effect"),
        ("edge,hour,a,b\nc3-d3,8,5,1", {"columns": {"count": "a", "ratio": "b"}}, "both counts and ratios"),
        ("edge,hour,a,b\nc3-d3,8,5,1", {"columns": {"count": "a", "daily": "b"}}, "both count and daily"),
        ("edge,hour,Lane 1,Lane 2,b\nc3-d3,8,5,4,50", {"columns": {"speed": "b"}}, "goes with the speeds"),
        ("detector,hour,count\n1,8,220", {"sites": "detector,edge\n1,c3-d3\n2,c3-d3"}, "lists 2 beside detectors"),
        ('{"counts": [1, 2]}', {}, "unknown kind"),
        ("<html><table><tr><td>1<td>2</table></html>", {}, "unknown kind"),
        ("c3-d3,2024-05-14 08:00,412\nc3-d3,2024-05-14 09:00,5", {}, "has no header"),
    ],
)
def test_what_would_be_a_guess_is_refused(text, options, message, read):
    with pytest.raises(TrajsimError, match=message):
        read(text, **options)


@pytest.mark.parametrize("offsets", [("+02:00", "+02:00", "+01:00", "+01:00"), ("",) * 4])
def test_the_hour_that_the_clocks_repeat_is_the_mean_of_its_runs(offsets, read):
    rows = zip(("01", "02", "02", "03"), offsets, (62, 48, 36, 24), strict=True)
    counts = read("edge,time,count" + "".join(f"\nc3-d3,2024-10-27T{h}:00:00{zone},{n}" for h, zone, n in rows))
    assert dict(zip(counts.begin_s // 3600, counts.count, strict=True)) == {1: 62, 2: 42, 3: 24}


def test_the_hour_that_the_clocks_skip_is_left_out(read):
    counts = read(
        "edge,begin,end,count" + "".join(f"\nc3-d3,2024-03-31 0{h}:45,2024-03-31 0{h + 1}:00,9" for h in (0, 2))
    )
    assert (counts.hours.tolist(), counts.report["left_out"]) == ([0.25], {"in the hour that the clocks skip": 1})


@pytest.mark.parametrize(
    ("text", "sites"),
    [
        ("site,hour,count\n007,8,412\n9,8,5", "id,edge\n7,c3-d3"),
        ("Zst,hour,KFZ_Ri1\n7,8,412", f"Nr,Hi_Ri1,Hi_Ri2,lon,lat\n7,Ost,West,{MID}"),
        ("detid,hour,count\n1,8,220\n2,8,192", f"station,det_id,richtung,lon,lat\nA,1,Ost,{MID}\nA,2,Ost,{MID}"),
        ("site,detector,hour,count\n7,1,8,220\n7,2,8,192\n7,3,8,5", "site,detector,edge\n7,1,c3-d3\n7,2,c3-d3"),
        ("link id,hour,count\n7,8,412", "id,sumo edge,name\n7,c3-d3,x"),
        ("hour,71 (High Street),72\n8,412,", "site,edge\n71,c3-d3\n72,d3-c3"),
    ],
)
def test_a_table_of_sites_places_the_ids(text, sites, read):
    assert at_eight(read(text, sites=sites)) == {"c3-d3": 412}


@pytest.mark.parametrize(
    "texts",
    [
        [f"lon,lat,hour,EBL,EBT,EBR\n{D3},8,62,290,60"],
        ["junction,approach,hour,left,through,right\nd3,West,8,62,290,60"],
        ["junction,approach,movement,hour,count\nd3,EB,L,8,62\nd3,EB,T,8,290\nd3,EB,R,8,60"],
        [",,From West,,,From East\njunction,hour,Left,Thru,Right,Left\nd3,8,62,290,60,"],
        ["junction,from,to,hour,count\nd3,W,N,8,62\nd3,W,E,8,290\nd3,W,S,8,60"],
        ["edge,movement,hour,count\nc3-d3,left,8,62\nc3-d3,through,8,290\nc3-d3,right,8,60"],
        ["edge,hour,count\nc3-d3,8,412", "from,to,percent\n" + "\n".join(
            f"c3-d3,{onto},{100 * n / 412:.9f}" for onto, n in (("d3-d4", 62), ("d3-e3", 290), ("d3-d2", 60)))],
    ],
)  # fmt: skip
def test_turns_by_any_names(texts, read):
    found = at_eight(read(*texts))
    assert found.pop("c3-d3", 412) == 412
    assert ("c3-d3" in at_eight(read(*texts))) == texts[0].startswith("edge")
    assert found == {"c3-d3 > d3-d4": 62, "c3-d3 > d3-e3": 290, "c3-d3 > d3-d2": 60}


def test_one_movement_is_not_its_whole_approach(read):
    assert at_eight(read("edge,movement,hour,count\nc3-d3,left,8,62")) == {"c3-d3 > d3-d4": 62}


def test_each_file_has_its_own_options(read, tmp_path):
    texts = "edge,date,hour,count\nc3-d3,04/06/2024,8,400", "edge,date,hour,seen\nc3-d3,06/05/2024,8,424"
    own = {"0.csv": {"date_order": "day-first"}, "1.csv": {"date_order": "month-first", "columns": {"count": "seen"}}}
    counts = read(*texts, per_file={tmp_path / name: options for name, options in own.items()})
    assert (counts.count[0], counts.days[0], counts.spread[0]) == (412, 2, pytest.approx(np.std([400, 424], ddof=1)))
    with pytest.raises(TrajsimError, match=r"0\.csv and .*1\.csv have two counts"):
        read("edge,hour,count\nc3-d3,8,400", "edge,hour,count\nc3-d3,8,424")


def test_speeds_are_weighed_by_their_vehicles(read):
    counts = read("edge,lane,hour,count,speed (mph)\nc3-d3,1,8,300,20\nc3-d3,2,8,100,40\nc3-d3,3,8,0,-1")
    assert counts.speed_kmh == pytest.approx([25 * 1.609344])


def week(seed=0):
    """Five working days of two lanes, with random arrivals by the quarter of an hour."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2024-05-13", periods=5 * 96, freq="15min")
    usual = 5 + 50 * np.sin(np.pi * times.hour / 24) ** 2
    lanes = [pd.DataFrame({"lane": lane, "time": times, "count": rng.poisson(usual)}) for lane in (1, 2)]
    return pd.concat(lanes, ignore_index=True).assign(edge="c3-d3")


@pytest.mark.parametrize(
    ("rows", "spoil", "why"),
    [
        (slice(96, 191), lambda count: 37, "a stuck detector"),
        (slice(96, 191), lambda count: 0, "a dead detector"),
        (slice(126, 135), lambda count: 0, "a dead detector"),
        (slice(128, 131), lambda count: 255, "a code for a fault"),
        (slice(128, 131), lambda count: 9 * count, "a spike"),
        (slice(96, 191), lambda count: count // 3, "an unusual day"),
    ],
)
def test_a_fault_in_one_lane_is_named_and_its_time_left_out(rows, spoil, why, read):
    table = week()
    is_eight = (table["time"].dt.hour == 8) & (table["time"].dt.day != 14)
    table.loc[rows, "count"] = spoil(table.loc[rows, "count"])
    counts = read(table.to_csv(index=False))
    assert at_eight(counts) == {"c3-d3": table["count"][is_eight].sum() / 4}
    assert {(each["why"], each["lane"], each["time"][:10]) for each in counts.report["screened"]} == {
        (why, "1", "2024-05-14")
    }
    kept = read(table.to_csv(index=False), screening=False)
    assert kept.count.sum() == pytest.approx(table["count"].sum() / 5)


def test_a_detector_may_be_dead_on_most_days(read):
    table = week()
    table.loc[(table["time"].dt.day > 14) & table["time"].dt.hour.between(6, 11), "count"] = 0
    alive = table["count"][table["time"].dt.hour == 8].sum() / 2
    assert at_eight(read(table.to_csv(index=False))) == {"c3-d3": alive}


@pytest.mark.parametrize("half", ["AM", "PM"])
def test_the_hour_before_noon_goes_by_its_neighbours(half, read):
    counts = read(f"edge,10-11 AM,11-12 {half},12-1 PM\nc3-d3,10,11,12")
    assert (counts.begin_s // 3600).tolist() == counts.count.tolist()


@settings(max_examples=10)
@given(st.integers(0, 1000), st.booleans())
def test_sound_counts_keep_their_total_in_any_order(town, tmp_path_factory, seed, is_steady):
    table = week(seed).sample(frac=1, random_state=seed)
    table = table.assign(count=50) if is_steady else table
    table.to_csv(path := tmp_path_factory.mktemp("counts") / "counts.csv", index=False)
    counts = trajsim.read_counts(path, town)
    assert (counts.count.sum(), counts.report["screened"]) == (pytest.approx(table["count"].sum() / 5), [])


def test_the_tidy_table_reads_back_the_same(town_file, town, tmp_path, capsys):
    week().assign(speed_kmh=41.125).to_csv(tmp_path / "week.csv", index=False)
    (tmp_path / "more.csv").write_text(f"site,lon,lat,date,hour,eb_cars_l,eb_truck_l\n=1+1,{D3},2024-05-18,8,1.125,0.5")
    line = ["--net", str(town_file), "-o", str(tmp_path / "tidy.csv")]
    files = [str(tmp_path / name) for name in ("week.csv", "more.csv")]
    for _ in range(2):  # it replaces its own table
        assert run(["counts", *files, *line, "--html", str(tmp_path / "page.html")]) == 0
    said = capsys.readouterr().out
    assert all(each in said for each in ("15-minute counts", "2 lanes are added", "5 working days"))
    first, again = (trajsim.read_counts(each, town).to_dataframe() for each in (files, tmp_path / "tidy.csv"))
    pd.testing.assert_frame_equal(first, again, atol=1e-5)
    text = (tmp_path / "tidy.csv").read_text()
    assert ",'=1+1," in text
    (tmp_path / "tidy.csv").write_text(text.replace("day_off", "working_day"))
    assert run(["counts", *files, *line]) == 1  # but not one that was edited


def test_our_flows_read_back_whatever_their_length(town, tmp_path):
    monday_ms = 1_715_551_200_000  # midnight in Berlin
    depart_ms = monday_ms + 3_600_000 * np.array([8, 8, 8, 32])
    trips = trajsim.Trips.from_routes(town, [along("c3 d3 e3")] * 3 + [along("a0 b0")], depart_ms=depart_ms)
    trajsim.export(trips, "flows", tmp_path)
    assert at_eight(trajsim.read_counts(tmp_path / "flows.csv", town)) == {"c3-d3": 1.5, "d3-e3": 1.5, "a0-b0": 0.5}


@pytest.fixture
def matrix(town, tmp_path):
    def matrix(*texts, **options):
        ids = ("1", "2", "09999000100")
        (tmp_path / "zones.xml").write_text(
            f"""<tazs>{"".join(f'<taz id="{i}" edges="a0-b0"/>' for i in ids)}</tazs>"""
        )
        paths = [tmp_path / f"od{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return trajsim.read_matrix(paths, trajsim.read_zones(tmp_path / "zones.xml", town), **options)

    return matrix


@pytest.mark.parametrize(
    "texts",
    [
        ["o_zone_id,d_zone_id,volume\n1,2,1200"],
        ["1,2,1200\n2,1,0"],
        ['origin,destination,count\n1,2,"1,200"'],
        ["origin,destination,purpose,trips,km\n1,2,work,700,1.5\n1,2,shop,500,2.5\n1,2,Total,1200,4.0"],
        ["origin,destination,date,trips\n1,2,2024-05-14,2400\n2,2,2024-05-15,0"],
        ["origin,destination,total,trucks\n1,2,1200,100"],
        ["origin,destination,7:00-8:00,8:00-9:00\n1,2,500,700"],
        ["origin,destination,count\n1,2,500", "$O\n8.00 9.00\n1\n1 2 700\n"],
        ["from,to,trips,time\n1,2,1200,7"],
        ["to / from,1,2\n1,0,0\n2,1200,0"],
        ["destination,1,2\n1,0,0\n2,1200,0"],
    ],
)
def test_each_matrix_has_the_same_trips(texts, matrix, tmp_path):
    read = matrix(*texts)
    assert ({*read.origin}, {*read.destination}, read.count.sum()) == ({0}, {1}, pytest.approx(1200))
    read.save(tmp_path / "tidy.csv")
    pd.testing.assert_frame_equal(matrix((tmp_path / "tidy.csv").read_text()).to_dataframe(), read.to_dataframe())


def test_a_matrix_has_no_speeds(matrix):
    with pytest.raises(TrajsimError, match="'speed' in `columns` has no effect"):
        matrix("origin,destination,count,b\n1,2,5,40", columns={"speed": "b"})


@pytest.mark.parametrize("flag", ["--weekend=fri", "--holidays=2024-05-14"])
def test_days_off_need_days(flag, town_file, tmp_path, capsys):
    (tmp_path / "c.csv").write_text("edge,hour,count\nc3-d3,8,5")
    assert run(["counts", str(tmp_path / "c.csv"), "--net", str(town_file), "-o", str(tmp_path / "t.csv"), flag]) == 1
    assert "no effect on files without dates" in capsys.readouterr().err


def test_census_blocks_add_up_in_their_tract(matrix):
    read = matrix("from,to,count\n099990001001001,1,18\n99990001001004,1,12")
    assert read.to_dataframe()[["origin", "count"]].to_numpy().tolist() == [["09999000100", 30]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("origin,destination,count\n1,2,5\n1,2,7", "no column tells them apart"),
        ("origin,destination,year,count\n1,2,2024,5\n1,2,2035,7", "a matrix for each 'year'"),
        ("origin,destination,period,count\n1,2,AM,5\n1,2,Daily,70", "a matrix for each 'period'"),
        ("origin,destination,mode,count\n1,2,car,5\n1,2,walk,7", "people and not vehicles"),
        ("origin|destination|count\n1|2|41.375", "decimal point"),
    ],
)
def test_a_matrix_that_would_be_a_guess_is_refused(text, message, matrix):
    with pytest.raises(TrajsimError, match=message):
        matrix(text)


def test_gps_without_a_header_is_known_as_such(tmp_path):
    (tmp_path / "gps.csv").write_text("".join(f"7;2024-05-14 08:00:0{s}+02;POINT(13.4 52.50{s})\n" for s in range(5)))
    assert (
        len(trajsim.read_traces(tmp_path / "gps.csv", columns={"person": "1", "time": "2", "geometry": "3"}).lon) == 5
    )
