"""Let a package name things that it imports only when they are first used."""

from collections.abc import Callable
from importlib import import_module


def lazy_names(
    package: str, homes: dict[str, str]
) -> tuple[list[str], Callable[[str], object], Callable[[], list[str]]]:
    """A package's `__all__`, `__getattr__` and `__dir__`, from its modules and the names in each."""
    home_of = {name: module for module, names in homes.items() for name in names.split()}

    def attribute(name: str) -> object:
        if name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{home_of[name]}"), name)

    return sorted(home_of), attribute, lambda: sorted(home_of)
