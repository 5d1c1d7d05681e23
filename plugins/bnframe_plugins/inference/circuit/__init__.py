"""The `circuit` backend (Darwiche, A differential approach to inference, 2003).

The network polynomial is compiled to a tree of steps over one vector of slots. A step is a list
of terms `out += left * right`. The slots hold first an indicator for each state, then the table
entries, then the results of the steps.
"""
