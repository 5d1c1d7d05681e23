"""Rows of data: reading them as codes, writing them, and where the work on them runs.

A table is read in four steps:

1. `parts.parts_of` cuts a file, a folder or a table in memory into parts that can be read alone.
   It is given a `reading.Reading`, which holds what the user said about the table.
2. Each part opens a `sources.Source`, which gives Arrow record batches. There is one sort of
   source in each of `delimited`, `arff`, `parquet`, `workbooks` and `frames`.
3. `cells.Column` reduces each column of a batch to its distinct values.
4. `coding.Coder` finds the state of each distinct value, and so the code of every cell.

`output.deliver` writes rows. `runners` takes the parts one by one or hands them to Dask, and
`threads` spreads the work on one part over the cores. `notes` collects what to tell the user.
"""
