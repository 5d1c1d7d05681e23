"""pyAgrum and pgmpy as bnframe backends, and their networks converted both ways."""

from bnframe.plugin import Components, hookimpl
from bnframe_peers.agrum import PyAgrum, from_pyagrum, to_pyagrum
from bnframe_peers.pgmpy import Pgmpy, from_pgmpy, to_pgmpy

__all__ = ["from_pgmpy", "from_pyagrum", "to_pgmpy", "to_pyagrum"]

BNFRAME_API = 1


@hookimpl
def bnframe_backends() -> Components:
    return {"pyagrum": PyAgrum, "pgmpy": Pgmpy}
