"""The `circuit` backend (Darwiche, A differential approach to inference, 2003).

The network polynomial has a term for each joint state of the network: the product of the matching
table entries and of an indicator for each variable's state. Set an indicator to 0 if the findings
rule its state out, and to 1 otherwise. The polynomial's value is then P(findings), and its
derivatives give every posterior. An arithmetic circuit is the polynomial in factored form.

1. Choose an order in which to multiply the tables and indicators, two at a time (`contraction.py`),
   and an order of their axes (`axes.py`).
2. Record the arithmetic of those products instead of doing it. Leave out whatever the zeros in the
   tables make zero (`compiler.py`, with inner loops in `assembly.py`).
3. The record is a tree of steps over one vector of slots. A step is a list of terms
   `out += left * right`. The slots hold first an indicator for each state, then the table entries,
   then the results of the steps (`layout.py`).
4. For a query, set the indicators and run the steps upwards to the root, which gives P(findings).
   Then run them downwards with the chain rule, which gives the derivatives. `single.py` does this
   for one set of findings, and `lanes.py` for many rows at once. `slices.py` does it for a row that
   observes so much that little is left to sum.

`evaluator.py` and `rows.py` run those kernels with the numbers of a network, and `backend.py` is
the plugin. `runs.py` and `vectors.py` have the innermost arithmetic.
"""
