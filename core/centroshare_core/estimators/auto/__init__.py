"""The default algorithm. docs/auto.md has the equations.

The target is a Gaussian mixture with one shared covariance, whose centres have the source's
centroids as their prior. Centres and covariance integrate out exactly, so any labelling has an
evidence under each hypothesis about the site: the same, offset, offset and rescaled, or unrelated.
"""
