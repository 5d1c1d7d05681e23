site_name: bnframe
site_description: Bayesian networks in Python and on the command line
exclude_docs: "*.py"

theme:
  name: readthedocs
  highlightjs: false # so that the site fetches nothing from elsewhere
  navigation_depth: 2
extra_css: [site.css]

markdown_extensions:
  - toc: {permalink: true, toc_depth: 3}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Contents: index.md
  - Tutorial: tutorial.md
  - Guides:
      - guides/files.md
      - guides/building.md
      - guides/spreadsheets.md
      - guides/queries.md
      - guides/diagnosis.md
      - guides/numbers.md
      - guides/decisions.md
      - guides/time.md
      - guides/learning.md
      - guides/prediction.md
      - guides/checking.md
      - guides/causes.md
      - guides/rows.md
      - guides/pictures.md
      - guides/plugins.md
      - guides/switching.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/components.md
      - reference/kinds.md
      - reference/networks.md
      - reference/formats.md
      - reference/tables.md
      - reference/equations.md
      - reference/plugins.md
      - reference/limits.md
  - Explanations:
      - explanation/glossary.md
      - explanation/workings.md
      - explanation/backends.md
      - explanation/diagnosis.md
      - explanation/learning.md
      - explanation/benchmarks.md
      - explanation/architecture.md
