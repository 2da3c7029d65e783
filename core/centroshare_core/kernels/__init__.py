"""Compiled loops. They take contiguous float64 arrays and check nothing."""
