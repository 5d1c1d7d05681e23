"""Fits a network to the kinds of distribution that a component takes.

`admission.py` is the one place that every network passes on its way to a component. The other
modules lower the kind `noisy-max` to tables for backends.
"""
