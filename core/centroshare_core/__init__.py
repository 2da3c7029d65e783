"""Algorithms and tables. Nothing here knows about HTTP or Redis."""
