"""The constants of `auto`: what it believes before it sees a row, and how far it searches.

Lengths are in the source's standard deviations.
"""

import numpy as np

# The mixture

DEGREES_OF_FREEDOM = 6.0
"""ν of every Student's t. Real groups, and real sites' shifts, have heavy tails."""

CONCENTRATIONS = np.array([2.0, 0.2])
"""α of the Dirichlet prior on the shares: every group is present, or else only a few are."""

OFFSET_VARIANCE = 0.25
"""ω²: sites usually differ by about half a standard deviation."""

DRIFT_VARIANCES = np.array([0.001, 0.1, 0.5, 3.0])
"""τ² is the likeliest of these: from no drift, to as far as a group with no centroid may lie."""

SCATTER_SHARE = 0.7
"""Rows lie between a group's centroids too, so Σ takes this share of the centroids' scatter."""

PRIOR_ROWS = 20
"""How many observations a guess counts as: that at Σ, and that at each gain."""

VAGUE_ROWS = 2.0
"""The same for Σ, in the readings that all but ignore the guess."""

BOUNDLESS = 1e6
"""Stands for infinity: the variance of a missing cell, and the rows of a guess that is fixed."""

# The groups

MOST_GROUPS = 40
"""The largest count that is chosen when none is given."""

MOST_NEW_GROUPS = 6
"""The same for the groups that are added to a source's."""

LEAST_GROUP_ROWS = 3
"""Fewer rows neither make a new group nor show where a known one lies."""

APART = 3.0
"""A new group lies at least this far from every other, in units of Σ."""

FAR = 5.0
"""A row that is this much further out than is usual for a group is in none."""

# The columns

FAULT_NATS = 2.5
"""The log odds against any one fault, such as a column that is reversed or a name that is wrong."""

USUAL_LOG_RATIO = 0.3
"""How far a column's log spread, or its log size, usually is from the source's."""

# How far the model is believed

EFFECTIVE_ROWS = 100
"""Real rows are not independent draws from the model, so any number count as at most this many.

Otherwise a large table would overrule the source with every flaw of the model.
"""

ROWS_PER_GROUP = 10
"""With many groups, the sample and its weight grow to give each this many."""

TRUST = 0.3
"""The power of the evidence in a reading's weight, since real groups are not quite Student's t."""

STRAYS = 0.03
"""The share of rows whose group is not the one that their values suggest."""

EXCUSE = 0.6
"""In nats a row. A faulty column or a new group would also excuse an unrelated table."""

POOR_FIT = 0.8
"""The shortfall, in nats a row, from which the names are doubted."""

MATERIAL = 0.15
"""Whatever changes the group of more than this share of the rows is a doubt."""

# The search

SAMPLE_ROWS = 1000
"""The rows that are fitted, and whose columns are compared with the source's."""

AXES = 20
"""A wider table is fitted on this many principal axes, or up to twice as many for many groups."""

COLUMNS_TRIED = 6
"""How many columns are tried as the faulty one."""

COUNTS_TRIED = 8
"""With no source: the cuts of the rows' hierarchy that are fitted, besides the one cloud."""

ROUNDS = 4
"""Of EM, in each stage of the search."""

RESOLUTION = 0.01
"""Memberships that differ by less than this, on average, are the same answer."""
