"""Flags from the fields of `Options` dataclasses, and the same flags in place of keywords in messages."""

import ast
import functools
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from trajsim._support import Options, default_of, spec_of, type_of

PATH = click.Path(path_type=Path)
GRID = ("cell_m", "slot_minutes", "hours")  # real days that are judged against take these from the other side
PLUGIN_PREFIX = "plugin_"  # of the parameters that plug-ins add
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_CLICK_TYPES = {int: click.INT, float: click.FLOAT, bool: click.BOOL, Path: PATH}
_KEYWORD = re.compile(r"`([\w.]+)(?:=([^`]*))?`")
# What the SDK's messages name, and that the command line has under another name.
_OTHER_NAMES = {
    "network": "--net",
    "formats": "--sumo, --geojson, --csv or --format",
    "sumo_options": "SUMO's options after --",
    "Ledger.raise_budget": "`trajsim ledger FILE --raise-to E --reason TEXT`",
}


FORCE_FLAG: Decorator = click.option(
    "--force", is_flag=True, help="Replace files that trajsim did not write, or that were edited."
)


def output_flag(what: str, *, required: bool = True) -> Decorator:
    """Give a command the flags for its output, which is a `what` and may be `required`, and for what that replaces."""
    output = click.option("-o", "--output", type=PATH, required=required, help=f"The {what} to write.")
    return lambda body: output(FORCE_FLAG(body))


def flags(*, without: Collection[str] = (), **groups: type[Options]) -> Decorator:
    """Give a command a flag for each field of some `Options` classes.

    Args:
        without: Fields that get no flag in this command.
        **groups: The classes. The command's function gets an instance of each, under the same keyword.
            Fields of the same name share one flag.

    Returns:
        A decorator, which goes below `command`.
    """
    declared = {
        each.name: each
        for kind in groups.values()
        for each in fields(kind)
        if spec_of(each).flag is not False and each.name not in without
    }

    def decorate(body: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(body)
        def wrapper(**given: Any) -> Any:
            values = {name: value_of(each, given.pop(name)) for name, each in declared.items()}
            return body(**given, **{name: kind.among(values) for name, kind in groups.items()})

        decorated: Callable[..., Any] = wrapper
        for each in reversed(declared.values()):
            decorated = click.option(_flag_of(each), each.name, **_settings_of(each))(decorated)
        return decorated

    return decorate


class PluginFlag(click.Option):
    """A flag that a plug-in's `Options` class declares."""

    declared: Field[Any]


def plugin_flags(plugins: Mapping[str, type[Options]], taken: Collection[str]) -> Iterable[PluginFlag]:
    """The flags of some plug-ins. Like fields share a flag, and a flag that clashes gets its plug-in's name."""
    made: dict[str, PluginFlag] = {}
    for plugin, kind in plugins.items():
        for each in fields(kind):
            if spec_of(each).flag is False:
                continue
            flag = _flag_of(each)
            twin = made.get(flag)
            if flag in taken or (twin and (twin.declared.name, twin.declared.type) != (each.name, each.type)):
                flag = f"--{plugin}-{flag.lstrip('-')}"
            settings = _settings_of(each)
            settings["required"] = False
            settings["help"] = f"{plugin}: {settings['help']}"
            if flag in made:
                made[flag].help = f"{made[flag].help}  {settings['help']}"
            else:
                made[flag] = PluginFlag([flag, f"{PLUGIN_PREFIX}{len(made)}"], **settings)
                made[flag].declared = each
    return made.values()


def value_of(declared: Field[Any], given: Any) -> Any:
    """An option's value from what click gives for its flag; None if the flag is absent."""
    if given is None or given == ():
        return None
    parse = spec_of(declared).parse
    return parse(given) if parse else given


def _flag_of(declared: Field[Any]) -> str:
    negation = "no-" if declared.default is True else ""
    dashes = "-" if len(declared.name) == 1 else "--"
    return spec_of(declared).flag or f"{dashes}{negation}{declared.name.replace('_', '-')}"


def _settings_of(declared: Field[Any]) -> dict[str, Any]:
    """The keywords of `click.Option`. The default stays with the dataclass, so an absent flag gives None."""
    spec = spec_of(declared)
    kind = spec.flag_type or type_of(declared)
    default = default_of(declared)
    if kind is bool:
        switch = {} if "/" in _flag_of(declared) else {"flag_value": not default}
        return {"is_flag": True, "default": None, "help": spec.help, **switch}
    click_type: Any
    if get_origin(kind) is Literal:
        click_type = click.Choice(get_args(kind), case_sensitive=False)
    else:
        click_type = click.STRING if spec.parse else _CLICK_TYPES.get(kind, click.STRING)
    shown = f"  [default: {default}]" if isinstance(default, int | float | str) else ""
    return {
        "type": click_type,
        "required": default is MISSING,
        "multiple": spec.repeats,
        "metavar": spec.metavar,
        "help": spec.help + shown,
    }


def with_flags(message: str, parameters: Iterable[click.Parameter], given: Mapping[str, Any]) -> str:
    """A message of the SDK, with each `keyword` or `keyword=value` of this command as the user would type it.

    A switch with two flags is named by the value in the message, or else by the one that was `given`.
    """
    options = {
        each.declared.name if isinstance(each, PluginFlag) else each.name: each
        for each in reversed(list(parameters))
        if isinstance(each, click.Option)
    }

    def typed(found: re.Match[str]) -> str:
        name, literal = found.groups()
        if name not in options:
            return _OTHER_NAMES.get(name, found[0])
        option = options[name]
        is_off = (literal or str(given.get(str(option.name)))) == "False"
        flag = (option.secondary_opts if is_off and option.secondary_opts else option.opts)[-1]
        if literal is None or option.is_flag:
            return flag
        try:
            value = ast.literal_eval(literal)
        except (SyntaxError, ValueError):
            value = literal
        if isinstance(value, dict):
            value = ",".join(f"{role}={column}" for role, column in value.items())
        return f'{flag} "{value}"' if re.search(r"[ |*&()<>;']", str(value)) else f"{flag} {value}"

    return _KEYWORD.sub(typed, message)
