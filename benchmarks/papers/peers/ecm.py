"""Evidential c-means, through the evclust package."""

import numpy as np

from benchmarks.papers.peers.fit import PeerFit
from centroshare_core.utils.typing import Floats

# evclust's own pins would replace pandas, so it is installed without them.
INSTALL = "pip install seaborn && pip install --no-deps evclust==0.2.1"
TOLERANCE = 1e-3


def ecm(
    target: Floats, start: Floats, *, alpha: float = 1.0, beta: float = 2.0, delta: float = 9.0
) -> PeerFit:
    """Each row goes to its most plausible cluster. `delta` is the distance of an outlier."""
    from evclust.ecm import ecm as evidential_c_means  # Optional: see INSTALL.

    scatter = np.square(target - target.mean(axis=0)).sum()
    with np.errstate(all="ignore"):  # evclust divides by 0 for a row on a centre, then mends it.
        partition = evidential_c_means(
            target,
            len(start),
            g0=start,
            type="simple",  # It loops over rows and focal sets in Python; 2^C would take hours.
            alpha=alpha,
            beta=beta,
            delta=delta,
            epsi=TOLERANCE * scatter,
            disp=False,
        )
    return PeerFit(np.asarray(partition["y_pl"], dtype=np.int64))
