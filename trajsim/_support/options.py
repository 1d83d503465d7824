"""Options: frozen dataclasses that declare each keyword, its default, its limits and its flag in one place."""

import contextlib
import inspect
import math
import numbers
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from types import NoneType, UnionType
from typing import Any, Literal, Self, Union, get_args, get_origin

from trajsim._support.errors import TrajsimError, UnusedOption


@dataclass(frozen=True, kw_only=True)
class OptionSpec:
    """What is known of an option besides its name, type and default. `option` describes each field."""

    help: str = ""
    low: float | None = None
    above: float | None = None
    high: float | None = None
    flag: str | Literal[False] | None = None
    metavar: str | None = None
    parse: Callable[..., Any] | None = None
    repeats: bool = False
    flag_type: type | None = None


def option(default: Any = MISSING, help: str = "", **spec: Any) -> Any:
    """Declare a field of an `Options` dataclass. A plain field works too, and gets a flag without help.

    Args:
        default: The value when the option is not given. Without one, the option is required.
        help: One sentence for `--help`.
        **spec: Any of these.
            `low`, `above` and `high` are limits of a number; `above` is the one that excludes itself.
            `flag` replaces the flag that is made of the field's name, and False leaves the option to Python alone.
            `metavar` stands for the value in `--help`.
            `parse` turns the flag's text into the value, or all of its texts if the flag `repeats`.
            `flag_type` is the flag's type, if that differs from the field's.

    Returns:
        The dataclass field.
    """
    metadata = {"option": OptionSpec(help=help, **spec)}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def shared(kind: type["Options"], name: str) -> Any:
    """Declare a field as the options of another `kind` declare theirs of this `name`."""
    declared = next(each for each in fields(kind) if each.name == name)
    return option(default_of(declared), **vars(spec_of(declared)))


def spec_of(declared: Field[Any]) -> OptionSpec:
    spec: OptionSpec = declared.metadata.get("option", OptionSpec())
    return spec


def default_of(declared: Field[Any]) -> Any:
    return declared.default if declared.default_factory is MISSING else declared.default_factory()


def type_of(declared: Field[Any]) -> Any:
    """The field's type. For `X | None`, that is X."""
    if get_origin(declared.type) in (Union, UnionType):
        members = [member for member in get_args(declared.type) if member is not NoneType]
        if len(members) == 1:
            return members[0]
    return declared.type


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base of every set of options. Values are checked against their types and limits when they are set."""

    def __init_subclass__(cls) -> None:
        """Resolve annotations that are text, as under `from __future__ import annotations`, where that is possible."""
        for name, annotation in inspect.get_annotations(cls).items():
            if isinstance(annotation, str):
                with contextlib.suppress(NameError):  # a type that is imported only for the type checker
                    cls.__annotations__[name] = eval(annotation, vars(sys.modules[cls.__module__]))

    def __post_init__(self) -> None:
        for declared in fields(self):
            value = getattr(self, declared.name)
            if value is None and declared.default is None:
                continue
            if wanted := _unmet_demand(declared, value):
                raise TrajsimError(f"`{declared.name}` is {value!r}; make it {wanted}.")
            if type_of(declared) is int:
                object.__setattr__(self, declared.name, int(value))

    @classmethod
    def names(cls) -> list[str]:
        """The options' keywords."""
        return [declared.name for declared in fields(cls)]

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """The options of this class that `values` sets. Its other entries are left to other classes."""
        return cls.of(**{name: values.get(name) for name in cls.names()})

    @classmethod
    def of(cls, options: "Options | None" = None, /, **keywords: Any) -> Self:
        """Combine the two ways in which a public function takes its options.

        Args:
            options: An instance of this class to start from, or None for the defaults.
            **keywords: Fields to set. None counts as not given.

        Returns:
            The checked options.
        """
        if unknown := sorted(keywords.keys() - cls.names()):
            known = ", ".join(f"`{name}`" for name in cls.names()) or "none"
            raise TrajsimError(f"`{unknown[0]}` is not an option here; the options are: {known}.")
        given = {name: value for name, value in keywords.items() if value is not None}
        if options is None:
            if missing := [each.name for each in fields(cls) if default_of(each) is MISSING and each.name not in given]:
                raise TrajsimError(f"`{missing[0]}` is required; add it.")
            return cls(**given)
        if not isinstance(options, cls):
            raise TrajsimError(f"The options are a {type(options).__name__}; give a {cls.__name__}, or keywords.")
        return replace(options, **given)

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults, by name."""
        values = {}
        for declared in fields(self):
            value = getattr(self, declared.name)
            default = default_of(declared)
            if (value is not None) if default is None else (value != default):
                values[declared.name] = value
        return values

    def refuse_unused(self, used: Collection[str], where: str) -> None:
        """Raise a `TrajsimError` for an option that was set, and that nothing would act on.

        Args:
            used: The names of the options that have an effect.
            where: What the others have no effect on. It ends the sentence "`name` has no effect on ...".
        """
        refuse_unused(self.changed(), used, where)


def refuse_unused(given: Mapping[str, Any], used: Collection[str], where: str) -> None:
    """`Options.refuse_unused`, for options that are not yet in one object."""
    if unused := [name for name in given if name not in used]:
        raise UnusedOption(f"`{unused[0]}` has no effect on {where}; drop it.", unused[0])


def _unmet_demand(declared: Field[Any], value: Any) -> str | None:
    """What the value should be, if it is not that."""
    kind = type_of(declared)
    if get_origin(kind) is Literal:
        return None if value in get_args(kind) else " or ".join(map(str, get_args(kind)))
    if kind is str:
        return None if isinstance(value, str) else "text"
    if kind is bool:
        return None if value in (True, False) else "True or False"
    if kind not in (int, float):
        return None
    if not isinstance(value, numbers.Real) or math.isnan(value) or (kind is int and value % 1):
        return "a whole number" if kind is int else "a number"
    spec = spec_of(declared)
    limits = {"at least": spec.low, "above": spec.above, "at most": spec.high}
    too_low = (spec.low is not None and value < spec.low) or (spec.above is not None and value <= spec.above)
    if too_low or (spec.high is not None and not value <= spec.high):
        return " and ".join(f"{words} {limit}" for words, limit in limits.items() if limit is not None)
    return None


def role_pairs(text: str, keyword: str = "columns", form: str = "ROLE=NAME") -> dict[str, str]:
    """Parse the `text` of the option `keyword`, which holds pairs of this `form` with commas between them."""
    pairs = [pair.partition("=") for pair in text.split(",")] if text else []
    if not all(equals for _, equals, _ in pairs):
        raise TrajsimError(f"`{keyword}` is {text!r}; write it as {form} pairs with commas between them.")
    return {role.strip(): name.strip() for role, _, name in pairs}
