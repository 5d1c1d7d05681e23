"""Learns a dynamic network from sequences. `workflow.py` has the steps."""
