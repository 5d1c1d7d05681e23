"""Runs the conformance kit on a component with a planted fault, and reads its report."""

from bnframe.plugin import hookimpl, register
from bnframe.testing import check


def checked(**components):
    hooks = {f"bnframe_{role}s": hookimpl(_listing(each)) for role, each in components.items()}
    register(type("Planted", (), hooks)())
    return check("planted")


def _listing(component):
    return lambda self: {"planted": component}


def failures(report):
    assert not report.passed
    return {each.check: each.detail for each in report.outcomes if each.status == "failed"}


def status(report, title):
    return next(each.status for each in report.outcomes if each.check == title)
