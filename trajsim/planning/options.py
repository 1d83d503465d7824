"""The options of adapting a model or trips to another network."""

from dataclasses import dataclass

from trajsim._support import Options, option


@dataclass(frozen=True, kw_only=True)
class AdaptOptions(Options):
    """What the two networks can't say for sure."""

    cut_out: bool | None = option(
        None,
        "Whether trips end at the new network's edge, or are rerouted within it.  [default: by what is missing]",
        flag="--cut-out/--no-cut-out",
    )
