"""Differentially private centroids. Rows reach a release only through `Budget.noisy_sums`."""

from centroshare_core.source.dp.release import DEFAULT_DELTA, PrivateRelease, private_release

__all__ = ["DEFAULT_DELTA", "PrivateRelease", "private_release"]
