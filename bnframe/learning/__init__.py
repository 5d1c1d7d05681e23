"""Learning, from a table as the user has it to a network and a report.

One call of `learn` passes through these files, in order:

1. workflow.py: `learn` groups its arguments into a `Job` (job.py), and `run_job` takes the steps
   below. arcs.py reads a structure, and constraints.py says which graphs are allowed. gates.py
   decides whether the structure's gates stay gates or become full tables.
2. schema.py: which columns become which variables. With no network to give the states,
   profiles.py summarises each column, column_types.py decides what it is, and binning.py cuts
   numbers into intervals. columns.py and weights.py read the chosen columns.
3. dataset.py: the rows as integers, which learners see only as sums. chunks.py holds them,
   counting.py counts them, and expectation.py infers what is blank or hidden. For a model with
   gates, observed_families.py and gate_counts.py do what they can without a backend. For a backend
   that gives no expected counts, family_posteriors.py derives them.
4. fitting.py: builds the `Task`. learners.py sets the learner's options and calls
   `learner.learn(task)`, while monitor.py keeps the time limit and the checkpoint.
5. report.py: the network, notes and warnings of a `Learnt` (results.py), with the help of
   graph_warnings.py and bootstrap.py.

`evaluate` (evaluation.py) calls `run_job` for each fold, and held_out.py scores the result. The
plugins that are used when the user names none are all in defaults.py.
"""
