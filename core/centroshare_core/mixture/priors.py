"""What `auto` believes before it sees a row. Lengths are in the source's standard deviations."""

import numpy as np

DEGREES_OF_FREEDOM = 6.0
"""ν of every Student's t. Real groups, and real sites' offsets, have heavy tails."""

EFFECTIVE_ROWS = 100
"""Real rows are not independent draws from the model, so any number count as at most this many.

Otherwise a large table would overrule the source with every flaw of the model.
"""

PRIOR_ROWS = 20
"""How many observations a guess counts as: that at Σ, and that at each gain."""

CONCENTRATIONS = np.array([2.0, 0.2])
"""α of the Dirichlet prior on the shares: every group is present, or else only a few are."""

OFFSET_VARIANCE = 0.25
"""ω²: sites usually differ by about half a standard deviation."""

DRIFT_VARIANCES = np.array([0.001, 0.1, 0.5, 3.0])
"""τ² is the likeliest of these: from no drift, to as far as a group with no centroid may lie."""

SCATTER_SHARE = 0.7
"""Rows lie between a group's centroids too, so Σ takes this share of the centroids' scatter."""

FAULT_NATS = 2.5
"""The log odds against one way in which a column may be at fault, such as being reversed."""

MOST_GROUPS = 40
"""The largest count that is chosen when none is given."""

LEAST_GROUP_ROWS = 3
"""Fewer rows neither make a new group nor show where a known one lies."""

APART = 3.0
"""A new group lies at least this far from every other, in units of Σ."""

FAR = 5.0
"""A row that is this much further out than is usual for a group is in none."""
