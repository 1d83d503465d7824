"""A file of counts is read while it grows: each row once, no broken one, and no more of it than is needed."""

import numpy as np
import pytest

import trajsim
from trajsim import TrajsimError, clock
from trajsim.readers.counts import tail

HOUR, EVERY = 3600, 300
HEADER = "edge,begin,end,count\n"
OF_LANES = "edge,begin,end,lane,count\n"


def times(number, date=""):
    """The beginning and the end of an interval, counted from 07:00."""
    return ",".join(f"{date} {clock.format_time(1000 * (7 * HOUR + EVERY * (number + n)))}".strip() for n in (0, 1))


class Writer:
    """Adds text to a file, and gives the counts that a feed then finds, each with the number of its interval."""

    def __init__(self, path, network, **options):
        path.touch()
        self.feed = trajsim.CountFeed(path, network, trajsim.CountOptions(**options), None)

    def __call__(self, text):
        with self.feed.path.open("ab") as file:
            file.write(text if isinstance(text, bytes) else text.encode())
        counts, _ = self.feed.news(7.2 * HOUR) or (None, None)
        if counts is None:
            return []
        return list(zip(((counts.begin_s - 7 * HOUR) // EVERY).tolist(), counts.count.tolist(), strict=True))


@pytest.fixture
def add(town, tmp_path):
    return Writer(tmp_path / "counts.csv", town)


def test_the_output_of_loops_that_sumo_is_still_writing_is_read_by_the_file_beside_it(town, tmp_path):
    (tmp_path / "loops.xml").write_text('<additional><inductionLoop id="x" lane="a1-a2_0"/></additional>')
    add = Writer(tmp_path / "out.xml", town)
    assert add('<detector>\n<interval id="x" begin="25200" end="25500" nVehContrib="31"/>\n<interval id') == [(0, 31)]
    assert add('="x" begin="25500" end="25800" nVehContrib="28"/>\n') == [(1, 28)]
    assert add('<interval id="x" begin="soon" end="26100" nVehContrib="9"/>\n') == []
    assert add('<interval id="x" begin="26100" end="26400" nVehContrib="33"/>\n') == [(3, 33)]
    assert add.feed.report["left_out"] == {"broken": 1}


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n"])
def test_a_file_that_begins_yesterday_is_corrected_and_names_an_unknown_edge(add, end):
    today = "2024-05-15"
    assert add(HEADER.strip() + end) == []
    add(f"a1-a2,{times(180, '2024-05-14')},9{end}")
    assert add(f"a1-a2,{times(0, today)},20{end}a1-a2,{times(1, today)},21{end}") == [(0, 20), (1, 21)]
    assert add(f"a1-a2,{times(0, today)},30{end}") == [(0, 30)]
    assert add(f"nowhere,{times(0, today)},30{end}") == []
    assert (add.feed.report["date"], add.feed.report["not_on_the_network"]) == (today, ["nowhere"])


def test_a_file_waits_for_the_rows_that_show_its_layout(add):
    assert add("Detectors of the town\nedge,time,count\n") == []
    assert "no counts" in add.feed.trouble
    assert add("a1-a2,07:00,20\n") == []
    assert "how long its intervals are" in add.feed.trouble
    assert add("a1-a2,07:05,21\n") == [(0, 20), (1, 21)]
    assert not add.feed.trouble


@pytest.mark.parametrize("is_there_at_first", [True, False])
@pytest.mark.parametrize("row", [b'a1-a2,"07:30,07:35,9', b"a1-a2,07:30,07:35,\xff9", b"a1-a2,07:30,07:35,1.234"])
def test_a_broken_row_is_left_out_counted_and_named_and_those_after_it_are_used(add, caplog, row, is_there_at_first):
    pieces = [(HEADER + "".join(f"a1-a2,{times(n)},{20 + n}\n" for n in range(4))).encode(), row + b"\n"]
    pieces.append(f"a1-a2,{times(4)},24\na1-a2,{times(5)},2".encode())
    found = [each for piece in ([b"".join(pieces)] if is_there_at_first else pieces) for each in add(piece)]
    assert found == [(n, 20 + n) for n in range(5)]
    assert add.feed.report["left_out"] == {"broken": 1, "on a last line without a line break": 1}
    assert add("5\n") == [(5, 25)]
    assert add.feed.report["left_out"] == {"broken": 1}
    assert [each["row"] for each in add.feed.report["broken_rows"]] == [row.decode(errors="replace")]
    assert caplog.text.count("07:30,07:35") == 1


@pytest.mark.parametrize(
    ("header", "last", "cause"),
    [
        ("edge,begin,end,which,count", f"a1-a2,{times(7)},far,5", "differ in 'which'"),
        ("whereabouts,begin,end,which,count", "", "no column for the edge"),
    ],
)
def test_a_fault_of_the_whole_file_is_not_blamed_on_its_rows(add, header, last, cause):
    place = "a1-a2" if last else "north"
    rows = "".join(f"{place},{times(n)},near,{20 + n}\n" for n in range(8))
    with pytest.raises(TrajsimError, match=cause):
        add(f"{header}\n{rows}{last}\n")


def test_a_file_in_utf_16_grows_too(town, tmp_path):
    add = Writer(tmp_path / "counts.csv", town, encoding="utf-16")
    content = f"{HEADER}a1-a2,{times(0)},20\r\na1-a2,{times(1)},21\r\n".encode("utf-16")
    assert [add(content[:-7]), add(content[-7:])] == [[(0, 20)], [(1, 21)]]


@pytest.mark.parametrize(
    ("second_lane", "used"),
    [
        ([28, 33, 0, 0, 0, 31], [0, 1, 5]),
        ([0, 0, 0, 0, 0, 0], []),
        ([2, 0, 1, 0, 0, 1], [0, 1, 2, 3, 4, 5]),  # a lane that few use
    ],
)
def test_a_site_is_left_out_while_one_of_its_lanes_is_dead(add, second_lane, used):
    add(OF_LANES)
    found = []
    for n, count in enumerate(second_lane):
        found += add(f"g1-g2,{times(n)},1,{10 + n}\na1-a2,{times(n)},1,{30 + n}\na1-a2,{times(n)},2,{count}\n")
    assert [each for each in found if each[1] >= 30] == [(n, 30 + n + second_lane[n]) for n in used]
    named = [(each["edge"], each["lane"], each["why"]) for each in add.feed.report["screened"]]
    assert named == [("a1-a2", "2", "a dead detector")] * (len(used) < 6)


def test_a_pavement_without_vehicles_is_no_dead_lane(berlin, tmp_path):
    road = next(n for n in range(len(berlin)) if len(berlin.lane_ids(n, every=True)) > len(berlin.lane_ids(n)) == 1)
    lanes = {lane: 40 * (lane in berlin.lane_ids(road)) for lane in berlin.lane_ids(road, every=True)}
    rows = [f"{berlin.tables.edge_ids[road]},{times(0)},{lane},{count}\n" for lane, count in lanes.items()]
    assert Writer(tmp_path / "counts.csv", berlin)(OF_LANES + "".join(rows)) == [(0, 40)]


def test_of_a_long_file_only_the_ends_are_read_and_nothing_is_lost(add, monkeypatch):
    """One lane stops writing, which must not be forgotten, and each interval has a row without a number."""
    monkeypatch.setattr(tail, "_KEPT", 200)
    sizes = []
    rows = tail.Tail.rows
    monkeypatch.setattr(tail.Tail, "rows", lambda self: sizes.append(len(found := rows(self))) or found)
    add(OF_LANES)
    counts = np.random.default_rng(0).poisson(30, 24).tolist()
    for n, count in enumerate(counts):
        lanes = "".join(f"a1-a2,{times(n)},{lane},{count + lane}\n" for lane in ((1, 2) if n < 3 else (1,)))
        found = add(f"{lanes}g1-g2,{times(n)},1,{count}\ng0-g1,{times(n)},1,x\n")
        assert sorted(found) == [(n, count), (n, 2 * count + 3)][: 1 + (n < 3)]
    assert max(sizes) < 35
    assert add.feed.report["left_out"] == {"no number": 24, "beside a lane or other part that is missing": 21}
    add.feed.path.write_text(f"{OF_LANES}g1-g2,{times(24)},1,5\n")
    assert add("") == [(24, 5)]
