"""Comparing two networks, and comparing the backends on one query."""
