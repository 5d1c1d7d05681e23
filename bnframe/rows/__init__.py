"""Rows of data: reading them as codes, writing them, and where the work on them runs."""
