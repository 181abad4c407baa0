"""95% intervals for the change in a metric."""

import math

from torch import Tensor

Interval = tuple[float, float]

_NORMAL = 1.95996


def student_t(freedom: int) -> float:
    """The 97.5% point: exact for one and two degrees of freedom, and then within 0.3%."""
    if freedom < 3:
        return (12.706, 4.303)[freedom - 1]
    return (
        _NORMAL + 2.37227 / freedom + 2.8225 / freedom**2 + 2.556 / freedom**3 + 1.59 / freedom**4
    )


def of_mean(differences: Tensor, weights: Tensor) -> Interval:
    """Student's, for two or more paired differences, whose weights add up to 1."""
    count, mean = len(differences), float((differences * weights).sum())
    spread = float(((differences - mean) * weights).norm()) * math.sqrt(count / (count - 1))
    margin = student_t(count - 1) * spread
    return mean - margin, mean + margin


def of_one_sign(differences: Tensor, weights: Tensor) -> Interval:
    """For differences that have one sign by their nature, such as those of KL or an agreement.

    Once one is not 0, their mean cannot be. So the end nearer to 0 is taken on a log scale.
    """
    low, high = of_mean(differences, weights)
    mean, margin = (low + high) / 2, (high - low) / 2
    near = mean * math.exp(-margin / abs(mean)) if mean else 0.0
    return (near, high) if mean > 0 else (low, near)


def of_share(differences: Tensor, weights: Tensor, trials: int) -> Interval:
    """For outcomes of yes or no. That none of a few changed does not show that none would.

    Where all changed alike Student's interval has no width, and the exact binomial one is used.
    """
    if not differences.eq(differences[0]).all():
        return of_mean(differences, weights)
    unseen = 1 - 0.025 ** (1 / trials)
    return float(differences[0]) - unseen, float(differences[0]) + unseen


def of_rank_correlation(correlation: float, count: int) -> Interval | None:
    """Of the correlation itself, by Fisher's transformation with Bonett and Wright's variance."""
    if count < 4 or not abs(correlation) < 1:
        return None
    margin = _NORMAL * math.sqrt((1 + correlation**2 / 2) / (count - 3))
    return math.tanh(math.atanh(correlation) - margin), math.tanh(math.atanh(correlation) + margin)
