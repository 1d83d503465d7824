"""How far chance moves the mean of a few runs."""

import numpy as np

from trajsim._support import Floats

_CONFIDENCE = 0.95


def half_width(runs: Floats) -> Floats:
    """Give half of the 95% interval of the mean of each row of `runs`, without NaN. It is NaN for a lone value."""
    from scipy.special import stdtrit

    count = np.isfinite(runs).sum(axis=-1)
    mean = np.nansum(runs, axis=-1) / count.clip(1)
    variance = np.nansum((runs - mean[..., None]) ** 2, axis=-1) / (count - 1).clip(1)
    quantile = stdtrit(np.arange(-1, runs.shape[-1]), (1 + _CONFIDENCE) / 2)[count]
    return np.asarray(quantile * np.sqrt(variance / count.clip(1)))
