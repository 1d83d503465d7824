"""The options of reading, given for a trips file: they confirm how its GPS was read, or choose its people."""

from dataclasses import replace

import pyarrow as pa

from trajsim._support import TrajsimError
from trajsim.data import Trips
from trajsim.readers.options import ReadOptions


def as_named(trips: Trips, options: ReadOptions, used: set[str]) -> Trips:
    """Give stored `trips` in which what the `options` name counts as named. Those that do are added to `used`.

    An option can only agree with how the GPS was read. The person may also be any other column of the trips.
    """
    reading = trips.reading
    extras = trips.extras
    named = {name for name, value in reading.layout.items() if str(getattr(options, name, None)) == value}
    used |= named
    person = options.columns.get("person")
    if person in extras and person != reading.columns.get("person"):
        extras = extras | {"person_id": extras[person].cast(pa.string())}
        columns = reading.columns if person == "person_id" else {**reading.columns, "person": person}
        reading = replace(reading, columns=columns)
        named.add("person")
    elif person in reading.rival_ids:
        raise TrajsimError(
            f"These trips were matched with {reading.columns.get('person')!r} as the person; "
            f"run `trajsim match` again with `columns={{'person': {person!r}}}`."
        )
    if reading.columns:
        named |= {role for role, name in options.columns.items() if name == reading.columns.get(role, "")}
    if named >= options.columns.keys():
        used.add("columns")
    reading = replace(
        reading,
        judged=tuple(name for name in reading.judged if name not in named),
        person_is_named=reading.person_is_named or "person" in named,
    )
    return replace(trips, extras=extras, reading=reading)
