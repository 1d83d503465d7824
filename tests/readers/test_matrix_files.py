"""The matrix formats that are no tables, checked against known cells and against SUMO's od2trips."""

import gzip
from collections import Counter
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest

from trajsim import TrajsimError, sumo_programs
from trajsim.readers.matrices.formats import read_matrix_file

TRUE = {("1", "2"): 30, ("1", "3"): 4, ("2", "1"): 12, ("3", "2"): 8}
SQUARE = np.array([[0, 30, 4], [12, 0, 0], [0, 8, 0]])
PAIRS = "1 2 15\n1 3 2.0\n  2\t1  6\n2 3 0\n3 2 4\n"
O_FORMAT = f"$OR;D2\n* from to\n7.30 8.15\n* factor\n2.00\n{PAIRS}"
V_FORMAT = "$VMR\n* mode\n4\n7.30 8.15\n1.00\n* zones\n3\n1 2\n3\n* 1\n0 30\n4\n* 2\n12 0\n0\n* 3\n0 8\n0\n"
NAMES = '* Netzobjektnamen\n$NAMES\n1 "Süd Ost"\n2 "B"\n3 ""\n'
TNTP = (
    "<NUMBER OF ZONES> 3\n<TOTAL OD FLOW> 54.0\n<END OF METADATA>\n\n~ Origin 9: a comment\n"
    "Origin \t1\n 1 : 0.0; 2 : 30.0;\n3:4;\nOrigin 2\n1\t:\t12 ;\nOrigin 3\n 2 : 8;"
)
RELATIONS = "".join(f'<tazRelation from="{a}" to="{b}" count="{n}"/>' for (a, b), n in TRUE.items())
TAZ = f'<data><interval id="am" begin="27000" end="8:15:00">{RELATIONS}</interval></data>'
OD_PAIRS = "".join(f'<odPair origin="{a}" destination="{b}" amount="{n}"/>' for (a, b), n in TRUE.items())
ACTOR = f'<actorConfig id="0"><timeSlice startTime="27000000" duration="2700000">{OD_PAIRS}</timeSlice></actorConfig>'
AMITRAN = f"<demand>{ACTOR}</demand>"


def opened(path, **options):
    return read_matrix_file(path, **{"encoding": None, "table": None, "lookup": None} | options)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "matrix").write_bytes(content if isinstance(content, bytes) else content.encode())
        return opened(tmp_path / "matrix", **options)

    return read


@pytest.fixture
def omx(tmp_path):
    def omx(matrices, **lookups):
        with h5py.File(tmp_path / "matrix.h5", "w") as file:
            for name, values in matrices.items():
                file.create_dataset(f"data/{name}", data=values, compression="gzip")
            for name, values in lookups.items():
                file[f"lookup/{name}"] = values
        return tmp_path / "matrix.h5"

    return omx


def trips(matrix, *keys):
    return matrix.rows.groupby(list(keys or ("origin", "destination")), observed=True)["count"].sum().to_dict()


@pytest.mark.parametrize(
    ("text", "option"),
    [
        (O_FORMAT, "--od-matrix-files"),
        (O_FORMAT.replace("$OR;D2\n", "$OMR\n4\n"), "--od-matrix-files"),
        (V_FORMAT, "--od-matrix-files"),
        (V_FORMAT.replace("$VMR\n* mode\n4", "$V;D3"), "--od-matrix-files"),
        (TAZ, "--tazrelation-files"),
        (AMITRAN, "--od-amitran-files"),
    ],
    ids=["OR", "OMR", "VMR", "V", "tazRelation", "Amitran"],
)
def test_od2trips_reads_the_same_trips_and_times(read, tmp_path, text, option):
    matrix = read(text)
    zones = "".join(f'<taz id="{zone}" edges="e{zone}"/>' for zone in "123")
    (tmp_path / "zones.xml").write_text(f"<additional>{zones}</additional>")
    files = ["--taz-files", tmp_path / "zones.xml", option, tmp_path / "matrix", "--flow-output", tmp_path / "out.xml"]
    sumo_programs.run("od2trips", *files)
    flows = list(ElementTree.parse(tmp_path / "out.xml").iter("flow"))
    assert (
        trips(matrix) == {(each.get("fromTaz"), each.get("toTaz")): int(each.get("number")) for each in flows} == TRUE
    )
    assert {(float(each.get("begin")), float(each.get("end"))) for each in flows} == {(27_000, 29_700)}
    assert trips(matrix, "begin", "end") == {("07:30:00", "08:15:00"): 54}
    assert Counter(map(str, matrix.rows.dtypes)) == {"category": 4, "float64": 1}
    assert len(matrix.rows) == len(TRUE)


@pytest.mark.parametrize("text", [O_FORMAT + NAMES, V_FORMAT + NAMES, TNTP], ids=["O", "V", "TNTP"])
def test_text_is_read_as_people_save_it(read, text):
    windows = text.replace("\n", " \t\r\n\r\n")
    for content in (windows.encode("utf-8-sig"), windows.encode("utf-16"), text.encode("cp1252")):
        assert trips(read(content)) == trips(read(gzip.compress(content))) == TRUE


def test_only_the_zones_ids_need_the_encoding(read):
    content = O_FORMAT.replace("3 2 4", "Süd 007 4").encode("cp1252")
    with pytest.raises(TrajsimError, match="`encoding`"):
        read(content)
    matrix = read(content, encoding="cp1252", table="unused")
    assert (trips(matrix)["Süd", "007"], matrix.used) == (8, {"encoding"})


def test_visum_may_have_no_times_or_a_class(read):
    assert list(read(O_FORMAT.replace("7.30 8.15", "0.00 0.00")).rows) == ["origin", "destination", "count"]
    assert read(f"* a comment\n$ON\n{PAIRS}").rows["count"].sum() == 27
    assert trips(read(O_FORMAT.replace("7.30 8.15", "23 25.0")), "begin", "end") == {("23:00:00", "25:00:00"): 54}
    assert trips(read(V_FORMAT.replace("mode\n4", "mode\nLkw")), "vclass") == {"truck": 54}
    assert read("$O\n7.00 8.00\n1\n").rows.empty


def test_matrices_of_the_same_time_are_told_apart(read):
    lorries = f'<interval id="lorry" begin="27000" end="29700">{RELATIONS}</interval></data>'
    assert trips(read(TAZ.replace("</data>", lorries)), "matrix", "vclass") == {("am", ""): 54, ("lorry", "truck"): 54}
    assert "matrix" not in read(TAZ.replace("</data>", lorries.replace("29700", "30000"))).rows
    second = ACTOR.replace('id="0"', 'id="1"')
    assert trips(read(f"<demand>{ACTOR}{second}</demand>"), "matrix") == {"0": 54, "1": 54}


FAULTS = {
    "the time 7.5,": O_FORMAT.replace("7.30", "7.5"),
    "the time 7.75,": O_FORMAT.replace("7.30", "7.75"),
    "from 09:30:00 to 08:15:00": O_FORMAT.replace("7.30", "9.30"),
    "where its two times belong": O_FORMAT.replace("$OR", "$OMR"),
    "the line '3 2'": O_FORMAT[:-3],
    "the line '3 2 4 5'": O_FORMAT.replace("3 2 4", "3 2 4 5"),
    "'2,0' where a number belongs": O_FORMAT.replace("3 2.0", "3 2,0"),
    "from '3' to '2' is -8": O_FORMAT.replace("3 2 4", "3 2 -4"),
    "cut short before its factor": "$O\n7.00 8.00\n",
    "11 values.*cut short": V_FORMAT[:-2],
    "13 values": V_FORMAT + "5\n",
    "the zone '1' twice": V_FORMAT.replace("1 2\n", "1 1\n"),
    "VISUM's E format": "$E\n1 2: 3",
    "add up to 46.00, but its TOTAL OD FLOW is 54.0": TNTP[: TNTP.index("Origin 3")],
    "no part of an entry": TNTP[:-3],
    "NUMBER OF ZONES is 2": TNTP.replace("ZONES> 3", "ZONES> 2"),
    "without origins": "<NUMBER OF ZONES> 3\n<NUMBER OF NODES> 4\n<END OF METADATA>\n1 2 900 ;",
    "cut short or damaged": TAZ[:-30],
    "lies in no interval": f"<data>{RELATIONS}</data>",
    "is nan": AMITRAN.replace('"30"', '"nan"'),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_file_is_refused_with_its_cause(read, cause):
    with pytest.raises(TrajsimError, match=cause):
        read(FAULTS[cause])


@pytest.mark.parametrize(
    "content",
    ["origin,destination,count\n1,2,3\n", "$Origin,1,2\n", "$VISION\n", "<additional/>", b"PK\x03\x04\xff\x00"],
)
def test_other_files_are_left_to_other_readers(read, content):
    assert read(content) is None


def test_omx_zones_come_from_the_lookup_or_count_from_one(omx):
    assert trips(opened(omx({"am": SQUARE}))) == TRUE
    shuffled = {"am": SQUARE[[2, 0, 1]][:, [2, 0, 1]]}
    for ids in ([3, 1, 2], [3.0, 1.0, 2.0], np.array([b"3", b"1", b"2"]), ["3", "1", "2"]):
        matrix = opened(omx(shuffled, zone=ids, district=[1, 1, 2], area=[0.5, 1.5, 2.5]))
        assert (trips(matrix), list(matrix.rows), matrix.used) == (TRUE, ["origin", "destination", "count"], set())


def test_omx_makes_no_guess_among_matrices_or_lookups(omx):
    path = omx({"car": SQUARE, "hov": 2 * SQUARE, "time": SQUARE + 1}, taz=[1, 2, 3], node=[7, 8, 9])
    for options, cause in (
        ({}, r"\(car, hov, time\).*'count': 'car'"),
        ({"table": "car+bus"}, "no matrix 'bus'"),
        ({"table": "car+car"}, "twice"),
        ({"table": "car"}, r"\(node, taz\).*'zone': 'node'"),
        ({"table": "car", "lookup": "zone"}, "no lookup 'zone'"),
    ):
        with pytest.raises(TrajsimError, match=cause):
            opened(path, **options)
    matrix = opened(path, table="car + hov", lookup="taz", encoding="cp1252")
    assert trips(matrix) == {pair: 3 * count for pair, count in TRUE.items()}
    assert (trips(matrix, "matrix"), matrix.used) == ({"car": 54, "hov": 108}, {"table", "lookup"})


def test_omx_cells_are_numbers_unless_marked_as_empty(omx):
    path = omx({"am": np.where(SQUARE, SQUARE, -1)})
    with pytest.raises(TrajsimError, match="from '1' to '1' is -1"):
        opened(path)
    with h5py.File(path, "a") as file:
        file["data/am"].attrs["NA"] = -1
    assert trips(opened(path)) == TRUE
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(TrajsimError, match="cut short"):
        opened(path)
    with pytest.raises(TrajsimError, match="2 by 2 zones"):
        opened(omx({"am": SQUARE[:2]}))


def test_a_large_omx_is_read_in_pieces_that_fit_together(omx):
    zones = np.arange(1, 2201)
    rows = opened(omx({"am": np.diag(zones.astype(np.int16))})).rows
    assert rows["origin"].tolist() == rows["destination"].tolist() == zones.astype(str).tolist()
    assert rows["count"].tolist() == zones.tolist()
