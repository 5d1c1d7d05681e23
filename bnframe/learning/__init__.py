"""Learning, from a table as the user has it to a network and a report.

`run_job` in workflow.py takes the steps, which docs/architecture.md follows file by file.
`evaluate` (evaluation.py) calls it for each fold, and held_out.py scores the result.
"""
