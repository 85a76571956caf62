"""What is known about a fit's parameters, and so about any function of them.

Every error, interval and test of an estimate comes from an `Uncertainty`. A new kind is one more
subclass, with an entry in `saving/records.py`.
"""

from ordfit.uncertainty.base import Figures, Uncertainty, Unknown, WaldTest
from ordfit.uncertainty.delta import LargeSample
from ordfit.uncertainty.draws import Bootstrap, Posterior
from ordfit.uncertainty.rubin import Rubin
from ordfit.uncertainty.scales import DIFFERENCE, PROBABILITY, RATIO, Scale, tail_share
from ordfit.uncertainty.small_sample import DesignBased, FewClusters, FewGroups, from_covariance

__all__ = [
    "DIFFERENCE",
    "PROBABILITY",
    "RATIO",
    "Bootstrap",
    "DesignBased",
    "FewClusters",
    "FewGroups",
    "Figures",
    "LargeSample",
    "Posterior",
    "Rubin",
    "Scale",
    "Uncertainty",
    "Unknown",
    "WaldTest",
    "from_covariance",
    "tail_share",
]
