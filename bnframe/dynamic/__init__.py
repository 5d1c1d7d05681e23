"""Inference in dynamic networks, one step at a time, by passing a belief from slice to slice.

`template.py` is the network in integers, and `sequences.py` what is asked and answered.
`interface.py` is the exact method, with `frontier.py` for states and `kalman.py` for numbers.
`particles.py` is the particle filter, for whatever those decline.
"""
