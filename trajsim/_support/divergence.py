"""How far two distributions differ. The Jensen-Shannon divergence is in nats, from 0 for equal ones to 0.693."""

import numpy as np

from trajsim._support.arrays import Array, Floats, Ints


def jsd(first: Array, second: Array) -> float:
    """Between two histograms."""
    from scipy.special import rel_entr  # not `jensenshannon`, whose square root is NaN where rounding falls below 0

    shares = np.stack([first / first.sum(), second / second.sum()])
    return float(rel_entr(shares, shares.mean(axis=0)).sum() / 2)


def r_squared(real: Floats, generated: Floats) -> float:
    """The share of the variance of the real values that the generated ones explain."""
    return float(1 - ((real - generated) ** 2).sum() / max(((real - real.mean()) ** 2).sum(), 1e-12))


def binned_jsd(real: Floats, generated: Floats, bins: int = 100) -> float:
    """In equal bins from zero to the largest real value, of which the last holds anything larger."""
    edges = np.append(np.linspace(0, float(real.max()), bins), np.inf)
    return jsd(np.histogram(real.astype(float), edges)[0], np.histogram(generated.astype(float), edges)[0])


def frequencies(real: Ints, generated: Ints) -> list[Ints]:
    """How often each label occurs in either."""
    labels, codes = np.unique(np.concatenate([real, generated]), return_inverse=True)
    return [np.bincount(part, minlength=len(labels)) for part in np.split(codes, [len(real)])]


def counted_jsd(real: Ints, generated: Ints) -> float:
    """Between the frequencies of some labels."""
    return jsd(*frequencies(real, generated))
