"""Turn ratios, which become counts of turns where their approach has a count."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trajsim._support import TrajsimError
from trajsim.data import Site
from trajsim.readers.counts.sources import Source

_ROUNDING = 1.05


def turns_by_ratios(ratios: pd.DataFrame, counts: pd.DataFrame, sites: Sequence[Site], source: Source) -> pd.DataFrame:
    """Multiply some `ratios` from a `source` by the `counts` of their approaches. Both are rows at these `sites`."""
    road = np.array([site.links[0][0] if len({link[0] for link in site.links}) == 1 else -1 for site in sites])
    is_turn = np.array([site.links[0][1] >= 0 for site in sites])
    ratios = ratios.assign(road=road[ratios["site"]], ratio=ratios["count"], number=range(len(ratios)))
    ratios = ratios[is_turn[ratios["site"]]]
    whole = ratios.groupby(["road", "is_off", "vclass", "begin_s", "end_s"])["ratio"].sum().max()
    if whole > 100 * _ROUNDING or _ROUNDING < whole < 50:
        raise TrajsimError(
            f"In {source}, the turn ratios of one approach add up to {whole:g}; make them fractions or percentages."
        )
    approaches = counts[~is_turn[counts["site"]]].assign(road=lambda rows: road[rows["site"]])
    approaches = approaches.drop(columns="site").drop_duplicates(["road", "is_off", "vclass", "begin_s", "end_s"])
    own = ratios[["road", "is_off", "site", "vclass", "begin_s", "end_s", "ratio", "number"]]
    turns = approaches[approaches["road"] >= 0].merge(own, on=["road", "is_off"], suffixes=("", "_of_ratio"))
    is_within = (turns["begin_s"] >= turns["begin_s_of_ratio"]) & (turns["end_s"] <= turns["end_s_of_ratio"])
    turns = turns[is_within & ((turns["vclass_of_ratio"] == "") | (turns["vclass_of_ratio"] == turns["vclass"]))]
    # A ratio of a class outranks one of all vehicles, and a turn that was counted keeps its count.
    share = turns["ratio"] / (1 if whole <= _ROUNDING else 100)
    turns = turns.assign(count=turns["count"] * share, spread=turns["spread"] * share, speed=np.nan)
    if unused := len(ratios) - turns["number"].nunique():
        source.left_out["a turn ratio without a count of its approach"] += unused
    if len(turns):
        source.say("Each ratio is multiplied by the count of its approach.")
    every = pd.concat([counts, turns.sort_values("vclass_of_ratio", ascending=False)[counts.columns]])
    return every.drop_duplicates(["site", "is_off", "vclass", "begin_s", "end_s"], ignore_index=True)
