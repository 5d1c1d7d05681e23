"""The functions that users ask questions with: `query`, `prepare`, `predict` and `sample`."""
