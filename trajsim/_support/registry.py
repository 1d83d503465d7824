"""`Registry`: the classes that installed packages, ours among them, name under one entry-point group."""

from collections import defaultdict
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Generic, TypeVar

from trajsim._support.errors import TrajsimError
from trajsim._support.progress import log

Plugin = TypeVar("Plugin")


class Registry(Generic[Plugin]):
    """The classes of the entry-point group `group`. Messages call each a `noun`."""

    def __init__(self, group: str, noun: str) -> None:
        self.group = group
        self.noun = noun

    @cached_property
    def _points(self) -> dict[str, list[EntryPoint]]:
        points = defaultdict(list)
        for point in entry_points(group=self.group):
            points[point.name].append(point)
        return dict(sorted(points.items()))

    def __getitem__(self, name: str) -> type[Plugin]:
        if name not in self._points:
            known = ", ".join(self._points)
            raise TrajsimError(f"There is no {self.noun} {name!r}; use {known}, or install the package that adds it.")
        point, *rivals = self._points[name]
        if rivals:
            raise TrajsimError(f"Both {point.value} and {rivals[0].value} are the {self.noun} {name!r}; uninstall one.")
        try:
            plugin: type[Plugin] = point.load()
        except Exception as error:
            raise TrajsimError(
                f"The {self.noun} {name!r} can't be loaded from {point.value} ({error!r}); mend or uninstall it."
            ) from error
        return plugin

    @cached_property
    def working(self) -> dict[str, type[Plugin]]:
        """Every class that loads, by name. A broken package is mentioned, and does not stop the others."""
        plugins = {}
        for name in self._points:
            try:
                plugins[name] = self[name]
            except TrajsimError as error:
                log.warning("%s", error)
        return plugins
