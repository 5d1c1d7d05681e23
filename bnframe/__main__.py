"""`python -m bnframe` is the `bnframe` command."""

from bnframe.cli.main import main

main()
