"""Optimisers that several algorithms share. They work on plain arrays."""
