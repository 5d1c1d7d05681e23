"""Learning, from a table as the user has it to a network and a report.

`run_job` in workflow.py takes the steps, which docs/explanation/architecture.md follows in turn.
`evaluate` (evaluation.py) calls it for each fold, and held_out.py scores the result.
"""
