"""For cli/test_options.py: small inputs, with variants that call for one flag each."""

import hashlib
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj

import trajsim
from fleets import Fleet
from schemes import converted
from support import LAT, LON, STEP_LAT, STEP_LON, along
from trajsim.demo.drivers import simulated_gps
from trajsim.demo.people import simulated_people
from trajsim.privacy.booking import Booking

TO_METRES = pyproj.Transformer.from_crs("EPSG:4326", "EPSG:25833", always_xy=True)
BUS_ROUTE = along("a1 b1 c1 d1 e1")


class Inputs(dict):
    """Paths by name. That of a variant is under the input's name and the variant's."""

    def __init__(self, folder):
        self.folder = folder

    def new(self, file, variant=None):
        """The path for a new `file`. A variant has the same file name, in a folder of its own."""
        name = file.partition(".")[0]
        path = self.folder / (variant or "").replace(" ", "-") / file
        path.parent.mkdir(exist_ok=True)
        self[(name, variant) if variant else name] = path
        return path

    def add_table(self, file, table, variants):
        """Write a table and its `variants`. A CSV file gets one more, in an encoding that can't be guessed."""
        for variant, each in {None: table, **variants}.items():
            if file.endswith(".csv"):
                each.to_csv(self.new(file, variant), index=False)
            else:
                each.to_parquet(self.new(file, variant), index=False)
        if file.endswith(".csv"):
            table.to_csv(self.new(file, "in EBCDIC"), index=False, encoding="cp500")


def make_inputs(folder, town, town_file, model_file, model, held_out):
    """Small files of every kind, all in the town."""
    made = Inputs(folder)
    made |= {"net": town_file, "model": model_file}
    monday = held_out.depart_ms < held_out.depart_ms[0] + 12 * 3_600_000
    quiet_monday = held_out[~monday | (held_out.period == 8)]  # so that the date matters
    trajsim.LogitModel().fit(quiet_monday, day_types="mon,tue-sun").save(made.new("logit_model.trajsim"))
    fleet = Fleet(town)
    for van in range(12):
        fleet.drive(fleet.places(4), 8 * 3600 + 10 * van, stop_s=(400, 500), vehicle_id=f"van{van}")
    vans = trajsim.LogitModel(cost_rounds=0).fit(fleet.matched())
    made["model", "of whole vehicles"] = made["logit_model", "of whole vehicles"] = made.new("vans.trajsim")
    vans.save(made["vans"])
    add_maps(made, town)
    trips = add_trips(made, model, held_out)
    add_gps(made, trips)
    add_days(made, town)
    add_counts(made)
    add_news(made)
    add_a_release(made)
    return made


def add_a_release(made):
    """A ledger, and an empty release that it has charged."""
    (folder := made.new("released")).mkdir()
    terms = {"unit": "trip", "epsilon": 1, "delta": 1e-8, "period": None}
    (folder / "manifest.json").write_text(json.dumps(terms | {"sha256": {}}))
    ledger = trajsim.Ledger(made.new("ledger.ledger"))
    booking = Booking(ledger, trajsim.ReleaseOptions(**terms), "", recipient="", output="")
    booking.finish(hashlib.sha256((folder / "manifest.json").read_bytes()).hexdigest())


def add_maps(made, town):
    slower = "".join(f'<edge id="{edge}" speed="4"/>' for edge in along("a3 b3 c3 d3 e3 f3 g3 f3 e3 d3 c3 b3 a3"))
    made["slow_net"] = converted(made["net"], made.folder, name="slow", edge=slower)
    made["cut_net"] = converted(made["net"], made.folder, "--remove-edges.explicit", "d3-e3,e3-d3", name="cut")
    box = f"{LON - 0.001},{LAT - 0.001},{LON + 3.5 * STEP_LON},{LAT + 1}"
    made["district"] = converted(made["net"], made.folder, "--keep-edges.in-geo-boundary", box, name="district")
    unplaced = re.sub(r'projParameter="[^"]*"', 'projParameter="!"', made["net"].read_text())
    made.new("net.net.xml", "without geography").write_text(unplaced)
    x, y = TO_METRES.transform(LON, LAT)

    def lines(points):
        return pd.DataFrame({"id": ["a"], "geometry": ["LINESTRING ({} {}, {} {})".format(*points)]})

    table = lines([LON, LAT, LON + 0.01, LAT])
    variants = {
        "in metres": lines([x, y, x + 500, y]),
        "swapped": lines([LAT, LON, LAT, LON + 0.01]),
        "renamed": table.assign(tempo=30),
    }
    made.add_table("lines.csv", table, variants)
    made.new("osm.osm").write_text(
        '<osm><node id="1" lon="13.4" lat="52.5"/><node id="2" lon="13.41" lat="52.5"/><way id="1"><nd ref="1"/>'
        '<nd ref="2"/><tag k="highway" v="secondary"/></way></osm>'
    )
    west, east = (" ".join(edge for edge in town.tables.edge_ids if edge[0] in side) for side in ("abc", "defg"))
    made.new("zones.taz.xml").write_text(f'<tazs><taz id="A" edges="{west}"/><taz id="B" edges="{east}"/></tazs>')

    def rows(first, last, **names):
        corners = [(-1, first), (7, first), (7, last), (-1, last), (-1, first)]
        ring = [[LON + column * STEP_LON, LAT + row * STEP_LAT] for column, row in corners]
        return {"type": "Feature", "properties": names, "geometry": {"type": "Polygon", "coordinates": [ring]}}

    features = [rows(-1, 3.2, id="A", district="B", lower="a"), rows(3.2, 7, id="B", district="A", lower="b")]
    made.new("polygons.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    made.new("scenario.sumocfg").write_text(
        f'<configuration><net-file value="{made["net"]}"/><step-length value="2"/>'
        '<default.speeddev value="0.3"/></configuration>'
    )
    made.new("slow_cars.xml").write_text('<additional><vType id="DEFAULT_VEHTYPE" maxSpeed="6"/></additional>')
    made.new("slow_scenario.sumocfg").write_text(
        f'<configuration><net-file value="{made["net"]}"/><additional-files value="slow_cars.xml"/></configuration>'
    )


def by_bus(trips):
    """The same trips, but that the first takes the road for buses."""
    network = trips.network.view("bus")
    bus = trajsim.Trips.from_routes(network, [BUS_ROUTE], depart_ms=trips.depart_ms[:1])
    bus = replace(bus, trip_id=trips.trip_id[:1], extras=trips[:1].extras, provenance=trips.provenance)
    return trajsim.Trips.concat([bus, replace(trips[1:], network=network)])


def add_trips(made, model, held_out):
    trips = replace(held_out[::3], extras={"person_id": pa.array([f"p{row // 2}" for row in range(334)])})
    eight = trips.depart_ms[0] // 86_400_000 * 86_400_000 + 6 * 3_600_000
    few = trips[[0, 1, *[row for row in range(2, len(trips)) if "c3-d3" in trips.route(row)][:4]]]
    few = replace(few, depart_ms=eight + 100_000 * np.arange(-3, 3))
    train, holdout = trajsim.split(trips, share=0.5, seed=0)

    def crowd(count):
        routes = [along("a0 b0 c0 c1 c2 d2"), along("c0 c1 c2 c3")] * (count // 2)
        return trajsim.Trips.from_routes(trips.network, routes, depart_ms=np.full(count, eight))

    files = {
        "trips": trips,
        "some_trips": trips[::6],
        "few_trips": few,
        "training_trips": trips[::20],
        "slowed": replace(few, exit_s=2 * few.exit_s),
        "train": train,
        "holdout": holdout,
        "generated": model.generate(like=trips[::6], seed=0),
        "second": model.generate(like=trips[::6], seed=1),
        "crowd": crowd(40),
    }
    for name, each in files.items():
        each.save(made.new(f"{name}.parquet"))
        # A table of the user's own records neither its class nor its time zone.
        pq.write_table(by_bus(each).to_arrow().replace_schema_metadata(), made.new(f"{name}.parquet", "by bus"))
        local = each.to_arrow().to_pandas().assign(depart=lambda table: table["depart"].dt.tz_localize(None))
        local.to_parquet(made.new(f"{name}.parquet", "without geography"))
    crowd(1500).save(made.new("crowd.parquet", "jammed"))
    routes = [trips.route(row) for row in range(6)]
    for variant, more in ((None, []), ("poor", [["nowhere"]] * 12), ("by bus", [BUS_ROUTE])):
        vehicles = [
            f'<vehicle id="{number}" depart="{number}"><route edges="{" ".join(route)}"/></vehicle>'
            for number, route in enumerate(routes + more)
        ]
        made.new("routes.rou.xml", variant).write_text(f"<routes>{''.join(vehicles)}</routes>")
    return trips


def add_gps(made, trips):
    def fixes_of(part, file):
        fixes = with_a_pause(simulated_gps(part, seed=0).to_pandas())
        if "logs" not in file:
            return fixes
        vehicle = [f"{file[0]}{number % 34}" for number in pd.factorize(fixes["trip_id"])[0]]  # some drive twice
        return fixes.assign(trip_id=vehicle).rename(columns={"trip_id": "vehicle"})

    for file, part in {"gps.parquet": trips[::24], "logs.csv": trips[::8], "other_logs.csv": trips[4::8]}.items():
        fixes = fixes_of(part, file)
        variants = variants_of(fixes) | {"by bus": fixes_of(by_bus(part), file)}
        made.add_table(file, fixes, variants)
    jumping = fixes.assign(lon=LON + STEP_LON * np.random.default_rng(0).uniform(0, 6, len(fixes)))
    for variant, each in ((None, fixes), ("poor", pd.concat([fixes, jumping])), ("by bus", variants["by bus"])):
        seconds = (pd.to_datetime(each["time"], utc=True) - pd.Timestamp(0, tz="UTC")) // pd.Timedelta(seconds=1)
        cab = each.assign(taken=(np.arange(len(each)) % 100 < 70).astype(int), time=seconds)
        cab[["lat", "lon", "taken", "time"]].to_csv(made.new("cabs.txt", variant), sep=" ", header=False, index=False)


def with_a_pause(fixes):
    """Each vehicle stands for 100 s half way, which is too short to end its trip."""
    trip = fixes.groupby("trip_id", sort=False)
    beyond = trip.cumcount() - trip["lon"].transform("size") // 2
    fixes = fixes.assign(late=100 * (beyond > 0)).loc[fixes.index.repeat(1 + 10 * (beyond == 0))]
    late = pd.to_timedelta(fixes.pop("late") + 10 * fixes.groupby(level=0).cumcount(), unit="s")
    time = pd.to_datetime(fixes["time"], format="ISO8601") + late
    return fixes.assign(time=time.dt.strftime("%Y-%m-%dT%H:%M:%S%z")).reset_index(drop=True)


def variants_of(fixes):
    """The same GPS in forms that are refused or misread without some flag."""
    time = pd.to_datetime(fixes["time"], format="ISO8601")
    track = pd.factorize(fixes.iloc[:, 0])[0]
    x, y = TO_METRES.transform(fixes["lon"], fixes["lat"])
    seconds = (time - time.dt.normalize()).dt.seconds
    like_hhmmss = (seconds % 100 < 60) & (seconds // 100 % 100 < 60)
    to_midnight = time[3].normalize() + pd.Timedelta(days=1) - time[3]
    return {
        "renamed": fixes.rename(columns={"lon": "across", "lat": "up"}),
        "in metres": fixes.assign(lon=x, lat=y),
        "swapped": fixes.assign(lon=fixes["lat"], lat=fixes["lon"]),
        "without a zone": fixes.assign(time=time.dt.tz_convert("UTC").dt.strftime("%Y-%m-%d %H:%M:%S")),
        "day first": fixes.assign(time=time.dt.strftime("%d/%m/%Y %H:%M:%S%z")),
        "in seconds": fixes.assign(date=time.dt.strftime("%Y-%m-%d"), time=seconds)[like_hhmmss],
        "with types": fixes.assign(vehicle_type=np.where(track % 2, "K7", "car")),
        "with fares": fixes.assign(occupied=(track % 4 > 0).astype(int)),
        "at midnight": fixes.assign(time=(time + to_midnight).dt.strftime("%Y-%m-%dT%H:%M:%S%z")),
        "poor": pd.concat([fixes, *[fixes.assign(lon=np.nan)] * 2]),
    }


def add_days(made, town):
    fixes = simulated_people(town, people=48, days=2, seed=0).to_pandas()
    fixes = fixes[(np.arange(len(fixes)) % 400 > 40) & (np.arange(len(fixes)) % 3 == 0)]
    person = fixes["person_id"].str[1:].astype(int)
    fixes[person < 22].to_csv(made.new("fewer_people.csv"), index=False)
    for name, part in (("people", fixes[person < 24]), ("other_people", fixes[person >= 24])):
        part = part.reset_index(drop=True)
        made.add_table(f"{name}.csv", part, variants_of(part))
    days = trajsim.to_days(trajsim.read_traces(made["people"]), cell_m=200, slot_minutes=60)
    days.save(made.new("days.parquet"))
    day_model = trajsim.CSGAN(k=2, epochs=3, adversarial_rounds=0).fit(days, weekend="mon")
    day_model.save(made.new("day_model_alone.trajsim"))
    day_model.on(town).save(made.new("day_model.trajsim"))
    made["people", "dense"] = made["logs"]
    made["logit_model", "of days"] = made["day_model"]
    day_model.generate_days(40).save(made.new("generated_days.parquet"))
    strangers = trajsim.read_traces(simulated_people(town, people=20, days=2, seed=1))  # these leak nothing
    replace(trajsim.to_days(strangers, frame=days.frame), provenance="synthetic").save(made.new("safe_days.parquet"))


def add_news(made):
    """Counts that end while the trips of a plain simulation still depart."""
    news = pd.DataFrame({"edge": "c3-d3", "begin": ["07:55", "07:58"], "end": ["07:58", "08:01"], "count": [2, 70]})
    variants = {"renamed": news.rename(columns={"count": "seen"}), "by sites": news.drop(columns="edge").assign(site=7)}
    made.add_table("news.csv", news, variants)
    made.new("news.xml", "of loops").write_text(
        '<detector><interval id="loop" begin="28500" end="28680" nVehContrib="2"/></detector>'
    )


def add_counts(made):
    hours = {"begin": ["07:00", "08:00", "09:00"], "end": ["08:00", "09:00", "10:00"]}
    counts = pd.DataFrame({"edge": "c3-d3", **hours, "count": [70, 90, 40]})
    counts.assign(edge="d3-c3").to_csv(made.new("other_counts.csv"), index=False)
    matrix = pd.DataFrame({"origin": "A", "destination": "B", **hours, "count": [9, 7, 4]})
    matrix.assign(count=[20, 3, 1]).to_csv(made.new("other_matrix.csv"), index=False)
    x, y = TO_METRES.transform(LON + 2.5 * STEP_LON, LAT + 3 * STEP_LAT)
    days = [counts.assign(date=f"2024-05-0{day}", count=counts["count"] * (1 + 3 * (day == 8))) for day in (6, 7, 8)]
    of_counts = {
        "in metres": counts.drop(columns="edge").assign(x=x, y=y, direction="east"),
        "by sites": counts.drop(columns="edge").assign(site="7"),
        "with codes": counts.assign(direction=["1", "1", "2"]),
        "at the cut": counts.assign(edge=["c3-d3", "a0-b0", "d3-e3"]),
        "with speeds": counts.assign(speed=30),
        "of a quiet hour": counts[1:2].assign(count=20),
        "with an odd day": pd.concat(days),
        "by bus": counts.drop(columns="edge").assign(lon=LON + 1.5 * STEP_LON, lat=LAT + STEP_LAT, direction="east"),
    }
    made.new("other_zones.taz.xml").write_text('<tazs><taz id="a" edges="a0-b0"/><taz id="b" edges="b0-c0"/></tazs>')
    made.new("sites.csv").write_text("site,edge\n7,c3-d3\n")
    for file, table, more in (("counts.csv", counts, of_counts), ("matrix.csv", matrix, {})):
        variants = {
            "renamed": table.rename(columns={"count": "seen"}),
            "day first": table.assign(date="06/05/2024"),
            "with types": table.assign(vehicle_type=["K7", "car", "car"]),
            "without a zone": table.assign(date="2024-05-06"),
            "with a fault": table.assign(count=[999, 90, 40]),
            "with a point": table.assign(count=["1.200", "9", "4"]),
            "by quarters": table.assign(end=["07:15", "08:15", "09:15"]),
            "by minutes": table.assign(begin=[420, 480, 540], end=[480, 540, 600]),
            "by lone times": table.drop(columns="end"),
            "with short dates": table.assign(date="240507"),
            "with numbered days": table.assign(weekday=["1", "1", "7"]),
            "twice": pd.concat([table, table.assign(count=5)]),
            "in UTC": table.assign(**{name: [f"2024-05-06T{time}Z" for time in hours[name]] for name in hours}),
        }
        made.add_table(file, table, variants | more)
    development = pd.DataFrame({"edge": "c3-d3", **hours, "arrivals": [7, 9, 4], "departures": 0})
    development.assign(arrivals=5).to_csv(made.new("other_development.csv"), index=False)
    variants = {
        "renamed": development.rename(columns={"arrivals": "seen"}),
        "in metres": development.drop(columns="edge").assign(x=x, y=y),
        "with types": development.assign(vehicle_type=["K7", "car", "car"]),
        "with a point": development.assign(arrivals=["1.200", "9", "4"]),
        "by minutes": development.assign(begin=[420, 480, 540], end=[480, 540, 600]),
        "with numbered days": development.assign(day=["1", "1", "7"]),
    }
    made.add_table("development.csv", development, variants)
    made.new("counts.xml", "of loops").write_text(
        '<detector><interval id="loop" begin="28800" end="32400" nVehContrib="90"/></detector>'
    )
    made.new("detectors.add.xml").write_text('<additional><inductionLoop id="loop" lane="c3-d3_0"/></additional>')
