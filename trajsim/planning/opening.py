"""Open a model together with what the user says of its city."""

from dataclasses import replace

from trajsim._support import PathLike, TrajsimError, existing_file, listed, log
from trajsim.models.contract import Model, load
from trajsim.network import CityOptions, read_city


def load_for_city(path: PathLike, city: CityOptions) -> Model:
    """Open a model, on a network if one is named. It must agree with any vehicle class and time zone that are named.

    Args:
        path: The `.trajsim` file.
        city: What the user has named of the three. A model of days that has no network takes this one, and any
            other model is adapted to it.

    Returns:
        The model.
    """
    model = load(path)
    if not model.has_network:
        model.frame.require_timezone(city.timezone)
        if city.net:
            return model.on(read_city(city))
        city.refuse_unused(["timezone"], "a model without a network")
        return model
    for name in ("vclass", "timezone"):
        trained_with = getattr(model.network, name)
        if getattr(city, name) not in (None, trained_with):
            raise TrajsimError(f"{path} was trained with `{name}={trained_with!r}`; drop the option or train again.")
    if not city.net or model.network.came_from(existing_file(city.net).read_bytes()):
        return model
    network = read_city(replace(city, vclass=model.network.vclass))
    if network.fingerprint == model.network.fingerprint and network.same_content(model.network):
        return model
    from trajsim.planning.adapting import adapt  # slow to load, and seldom needed

    adapted = adapt(model, network)
    figures = adapted.summary["adapted"]
    roads = listed({name.replace("_", " "): count for name, count in figures["roads"].items()})
    log.info("%s is adapted to %s, as %s. Its roads: %s.", path, city.net, figures["as"], roads)
    return adapted
