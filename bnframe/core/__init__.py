"""Networks, their variables and distributions, queries, answers, errors and limits.

The core imports nothing else of bnframe, and holds no inference, learning or file syntax.
"""
