"""Netica's DNET-1 text format.

bnet Name {
node Alarm { states = (yes, no); parents = (Burglary); probs = ((0.9, 0.1), (0.2, 0.8)); };
};
"""

from bnframe_formats.netica.reader import Reader
from bnframe_formats.netica.writer import Writer

__all__ = ["Reader", "Writer"]
