"""Reproduce the experiments of the two papers that centroshare implements."""
