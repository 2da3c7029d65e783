"""The default algorithm. docs/auto.md explains it, with its scores.

`mixture.py` has the model and its EM, `selection.py` chooses among fits of that model, and
`estimator.py` turns the chosen fit into names for the rows.
"""
