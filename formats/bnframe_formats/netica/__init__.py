"""Netica's DNET-1 text format."""

from bnframe_formats.netica.reader import Reader
from bnframe_formats.netica.writer import Writer

__all__ = ["Reader", "Writer"]
