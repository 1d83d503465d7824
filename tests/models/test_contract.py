"""What every model promises."""

import io
import json
import zipfile

import numpy as np
import pytest

import trajsim
from support import same_trips
from trajsim import TrajsimError
from trajsim._support import compiled
from trajsim.models.contract import MODELS

FIXTURES = {"ts-trajgen": "model", "csgan": "day_model", "logit": "logit_model", "trip-model": "mixed_model"}


@pytest.fixture(params=FIXTURES)
def fitted(request):
    return request.getfixturevalue(FIXTURES[request.param])


def test_every_registered_model_is_tested_here():
    assert MODELS.working.keys() == FIXTURES.keys()


def test_trips_are_drivable_sorted_and_synthetic(fitted):
    trips = fitted.generate(500, seed=1).checked()
    assert trips.provenance == "synthetic"
    assert (np.diff(trips.depart_ms) >= 0).all()
    assert len(set(trips.trip_id.to_pylist())) == len(trips) > 0


def test_the_seed_alone_decides(fitted, monkeypatch):
    first = fitted.generate(5000, seed=1)
    assert not same_trips(fitted.generate(5000, seed=2), first)
    for threads in (1, 5):
        monkeypatch.setattr(compiled, "thread_count", lambda threads=threads: threads)
        assert same_trips(fitted.generate(5000, seed=1), first)


def test_a_saved_model_generates_the_same(fitted, tmp_path):
    fitted.save(tmp_path / "m.trajsim")
    again = trajsim.load(tmp_path / "m.trajsim")
    assert type(again) is type(fitted)
    assert same_trips(again.generate(300, seed=4), fitted.generate(300, seed=4))
    with zipfile.ZipFile(tmp_path / "m.trajsim") as archive:
        assert all(name.endswith((".json", ".safetensors", ".xml.gz")) for name in archive.namelist())


def test_a_stream_that_was_begun_is_not_taken_for_a_whole_one(fitted):
    next(iter(stream := fitted.stream(50)))
    with pytest.raises(TrajsimError, match="read already"):
        stream.collect()


def test_an_untrained_model_says_so(fitted):
    with pytest.raises(TrajsimError, match="not been trained"):
        type(fitted)().generate(1)


def rezipped(source, **changes):
    result = io.BytesIO()
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(result, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, json.dumps(json.loads(content) | changes) if name == "trajsim.json" else content)
    return result.getvalue()


def test_truncated_foreign_damaged_and_newer_files_are_told_apart(model_file, tmp_path):
    whole, other_zip = model_file.read_bytes(), io.BytesIO()
    with zipfile.ZipFile(other_zip, "w") as archive:
        archive.writestr("data.pkl", "x")
    for content, message in [
        (whole[: len(whole) // 2], "is truncated"),
        (b"\x80\x04pickle", "not a trajsim model"),
        (other_zip.getvalue(), "not a trajsim model"),
        (whole[:9000] + bytes(64) + whole[9064:], "is damaged"),
        (rezipped(model_file, format=99), "newer than this trajsim"),
    ]:
        (tmp_path / "m.trajsim").write_bytes(content)
        for opener in (trajsim.load, trajsim.info):
            with pytest.raises(TrajsimError, match=message):
                opener(tmp_path / "m.trajsim")
