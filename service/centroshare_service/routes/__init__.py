"""Thin routes: each checks who is asking, and hands over."""
