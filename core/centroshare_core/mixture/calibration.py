"""From a fit to the model that predicts. This is the one step that calibrates memberships.

The mixture is surer than it has a right to be: the more so on many axes, the worse the source
predicted the rows, and the fewer rows placed each group. So memberships are tempered, and a few
names are taken to be wrong by chance.
"""

from dataclasses import replace

import numpy as np

from centroshare_core.mixture.fitted import FittedMixture
from centroshare_core.mixture.readings import Fit
from centroshare_core.mixture.sample import Sample
from centroshare_core.mixture.view import View
from centroshare_core.priors import BOUNDLESS, FAR, STRAYS
from centroshare_core.utils.typing import Flags

# By more than a rounding error.
LIKELIER_THAN_NOT = 0.5 + 1e-9


def calibrate(
    mixture: FittedMixture,
    sample: Sample,
    shortfall: float = 0.0,
    groups_per_row: float = 0.0,
    alike: Flags | bool = False,
) -> FittedMixture:
    """For a mixture with a source's names. `alike` (C×C) has those that cannot be told apart."""
    temperature = np.sqrt(sample.redundancy) * (1 + shortfall) * (1 + groups_per_row)
    sharing = np.eye(mixture.confusion.shape[1]) + alike
    return replace(
        mixture,
        temperature=float(temperature),
        confusion=mixture.confusion @ (sharing / sharing.sum(axis=1)[:, None]),
        strays=STRAYS,
        least_membership=LIKELIER_THAN_NOT,
    )


def uncalibrated(view: View, fit: Fit, clusters: Flags) -> FittedMixture:
    """For the view's `model_scaler`. Rows of a free group that is no cluster could be in any."""
    readings, sample, within = fit.readings, fit.sample, view.within
    axes = np.zeros((len(within), sample.n_axes))
    axes[view.columns] = within[view.columns, None] * sample.axes
    is_wide = len(sample.axes) > sample.n_axes
    others = fit.prior.free[:, None] / clusters.sum()
    mixture = FittedMixture(
        axes=axes,
        whitening=readings.whitening,
        means=readings.means,
        groups=fit.prior.groups,
        shares=np.exp(readings.log_shares),
        weights=fit.weights,
        temperature=1.0,
        confusion=np.where(clusters[:, None], np.eye(len(clusters)), others)[:, clusters],
        strays=0.0,
        least_membership=0.0,
        usual=np.inf,
        far=np.inf,
        gap_variance=1.0 if is_wide else BOUNDLESS,
        gains=np.ones(len(within)),
        offset=np.zeros(len(within)),
    )
    # In a noisy or heavy-tailed table the far rows begin further out: a fence on log distances.
    _, distances = mixture.densities(view.model_points, np.zeros((1, len(within))))
    low, high = np.quantile(np.log1p(distances), [0.25, 0.75])
    far = max((np.sqrt(sample.n_axes) + FAR) ** 2, np.exp(high + 2 * (high - low)))
    usual = max((np.sqrt(sample.n_axes) + 1) ** 2, np.expm1(high))
    return replace(mixture, usual=float(usual), far=float(far))
