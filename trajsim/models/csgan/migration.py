"""Bring the arrays of a CSGAN of format 1 or 2 up to date."""

import numpy as np

from trajsim.data import LENGTH_CLASSES
from trajsim.models.csgan.day_types import DayTypes
from trajsim.models.csgan.places import REACHES, RINGS, Head
from trajsim.models.quotas import Quotas, Trait, keys_of
from trajsim.models.weights import Arrays, prefixed

_AXIS_OF_HEADS = {"sampler/heads": 1, "sampler/head_bias": 0, "generator/heads.weight": 0, "generator/heads.bias": 0}


def migrated(arrays: Arrays) -> Arrays:
    """Give the `arrays` of a stored model as they are today.

    An earlier generator pays no heed to its heading, or to the ring of a return.
    Its labels were counted by the kind of step, whose last kinds are classes of length.
    Its only quotas are the modalities' shares, and that as many never move as real ones did.
    """
    if "quotas/keys" in arrays:
        return arrays
    headings = [Head.BACK_HEADING, Head.NEW_HEADING - 1]  # the second is moved up by the first
    heads = {name: np.insert(arrays[name], headings, 0, axis) for name, axis in _AXIS_OF_HEADS.items()}
    reach = dict.fromkeys(("sampler/reach", "generator/reach"), np.zeros((len(REACHES), RINGS), np.float32))
    modality_of = DayTypes.of(arrays, 1).modality_of
    modalities = np.arange(modality_of.max() + 1)
    keys = keys_of({Trait.HOMECOMINGS: np.array([1]), Trait.MODALITY: modalities[None]})[0]
    still = np.full(len(modality_of), arrays["still_share"][0])
    quotas = Quotas(keys, np.column_stack([still, modality_of[:, None] == modalities]))
    labels = {"labels": arrays["labels"][:, -LENGTH_CLASSES:]}
    return arrays | heads | reach | labels | prefixed(quotas=quotas._asdict())
