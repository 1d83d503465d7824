"""Open a model together with what the user says of its city."""

from dataclasses import replace

from trajsim._support import PathLike, TrajsimError
from trajsim.models.contract import Model, load
from trajsim.models.csgan.model import CSGAN
from trajsim.network import CityOptions, read_city


def load_for_city(path: PathLike, city: CityOptions) -> Model:
    """Open a model, and refuse it unless it agrees with a network, a vehicle class and a time zone.

    Args:
        path: The `.trajsim` file.
        city: What the user has named of the three. A model of days that has no network takes this one.

    Returns:
        The model.
    """
    model = load(path)
    if isinstance(model, CSGAN) and not model.has_network:
        model.frame.require_timezone(city.timezone)
        if city.net:
            return model.on(read_city(city))
        city.refuse_unused(["timezone"], "a model without a network")
        return model
    if city.net:
        read_city(replace(city, vclass=model.network.vclass)).require_same(model.network.fingerprint, str(path))
    for name in ("vclass", "timezone"):
        trained_with = getattr(model.network, name)
        if getattr(city, name) not in (None, trained_with):
            raise TrajsimError(f"{path} was trained with `{name}={trained_with!r}`; drop the option or train again.")
    return model
