"""The options that name a city's network."""

from dataclasses import dataclass

from trajsim._support import Options, PathLike, option


@dataclass(frozen=True, kw_only=True)
class CityOptions(Options):
    """Which network a file belongs to, and how it is seen. What is not given comes from the file or the network."""

    net: PathLike | None = option(None, "The SUMO network (.net.xml or .net.xml.gz), for GPS or trips.", metavar="PATH")
    vclass: str | None = option(
        None, "The SUMO class of vehicles that have none.  [default: passenger]", metavar="CLASS"
    )
    timezone: str | None = option(None, "The city's time zone.  [default: from its location]", metavar="ZONE")
