"""The settings of a user's SUMO configuration."""

import datetime as dt
import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote, unquote
from xml.etree import ElementTree

from trajsim._support import PathLike, TrajsimError, clock, existing_file, sumo_programs
from trajsim._support.sumo_programs import seconds_of

_DAY_S = 86_400
_VARIABLE = re.compile(r"\$\{(?!(?:LOCALTIME|UTC|PID)\})(.+?)\}")  # those three are SUMO's own, and differ by run


def expanded(text: str) -> str:
    """Replace each ${NAME} in a `text` by that variable of the environment, as SUMO does."""
    return _VARIABLE.sub(lambda found: sumo_programs.environment().get(found[1], ""), text)


def settings_of(sumocfg: PathLike) -> dict[str, str]:
    """Give the settings in `sumocfg` under their full names. Paths are whole, and percent-encoded as SUMO wants them.

    SUMO itself reads the file, as it alone knows each option's other names, and which options are paths.
    """
    path = existing_file(sumocfg).resolve()
    try:
        root = ElementTree.parse(path).getroot()
        for element in root.iter():  # SUMO would save variables unexpanded, and not treat them as paths
            for key in {"value", "v"} & element.attrib.keys():
                element.set(key, ",".join(map(os.path.expanduser, expanded(element.attrib[key]).split(","))))
            element.text = expanded(element.text or "")
        settings, deeper = map(dict, _as_saved(ElementTree.tostring(root, "utf-8"), sumo_programs.sumo_home()))
    except (TrajsimError, ElementTree.ParseError) as error:
        raise TrajsimError(f"{sumocfg} is not a SUMO configuration ({error}); check `sumocfg`.") from None
    for name, value in settings.items():
        if value != deeper[name]:  # SUMO writes a path as seen from the saved file, and encodes it once more
            paths = (path.parent / unquote(unquote(each.strip())).removeprefix("../") for each in value.split(","))
            settings[name] = ",".join(quote(each.as_posix(), safe="/:${}") for each in paths)
    if "net-file" not in settings:
        raise TrajsimError(f"{sumocfg} names no network; add its net-file, or check `sumocfg`.")
    return settings


@lru_cache(maxsize=16)  # each run of a study exports into the same scenario
def _as_saved(configuration: bytes, sumo_home: Path) -> list[dict[str, str]]:
    """Give the settings of a `configuration` as the SUMO in `sumo_home` saves them, one and two folders below it."""
    found = []
    with sumo_programs.temporary_folder() as folder:
        (folder / "own.sumocfg").write_bytes(configuration)
        (folder / "a" / "b").mkdir(parents=True)
        for saved in ("a/one.xml", "a/b/two.xml"):
            sumo_programs.run("sumo", "-c", "own.sumocfg", "--save-configuration", saved, folder=folder)
            elements = ElementTree.parse(folder / saved).iter()
            found.append({each.tag: each.attrib["value"] for each in elements if "value" in each.attrib})
    return found


def network_in(sumocfg: PathLike) -> Path:
    """Give the network that the configuration `sumocfg` names."""
    return Path(unquote(settings_of(sumocfg)["net-file"]))


def seconds_in(settings: Mapping[str, str], name: str) -> float | None:
    """Give the time that the setting `name` has among some `settings`, if it is set."""
    seconds = seconds_of(settings.get(name, "-1"))
    return seconds if seconds >= 0 else None


def is_on(settings: Mapping[str, str], name: str) -> bool:
    """Tell whether the setting `name` is true among some `settings`."""
    return settings.get(name, "false").lower() not in ("false", "f", "no", "off", "0", "-")


def hours_of_a_run(begin_s: float, end_s: float | None, zero_at: str | None) -> tuple[str | None, str | None]:
    """Give the local times of a run from `begin_s` to `end_s`, whose second 0 is `zero_at` or midnight.

    Midnight is None, and so is an end that is not within a day.
    """
    zero_s = clock.parse_time(zero_at or "00:00") // 1000
    end_s = end_s if end_s is not None and end_s - begin_s < _DAY_S else -zero_s
    begin, end = (-int(-(each + zero_s) // 1) % _DAY_S for each in (begin_s, end_s))
    return str(dt.timedelta(seconds=begin)) if begin else None, str(dt.timedelta(seconds=end)) if end else None
