"""The path from a user's question to a backend.

findings.py reads the findings, posterior.py conditions a network on them, dispatch.py finds the
backend for each request, and backends.py prepares and calls it.
"""
