"""Pairs of a source and a target, as near to the papers' as public data allows."""
