"""The built-in learners and scores.

- Tables for a known structure: `frequencies` for complete rows, and `em` and `gradient` for
  incomplete ones. The last two share `climbing`. With `gates`, `em` fits noisy-MAX gates too.
- Structure by search and score: `hill_climb` over graphs, `boss` over orders (with `grow_shrink`
  and `candidates`), and `structural_em` for incomplete rows. They share `graph` and `scoring`,
  which has a quick path in `likelihood_scoring` and `indicators`. The scores are in `scores`.
- Structure by tests of independence: `pc`, whose tests are in `independence`.
- Trees and classifiers: `trees`, with `branching`; and the folder `discriminative`.
"""
