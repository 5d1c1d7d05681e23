"""Each public function has a docstring that a user can work from, and its example runs."""

import doctest
import importlib
import inspect
import re
from pathlib import Path
from typing import Protocol

import pytest

import bnframe as bf
from bnframe.drawing.picture import Picture
from bnframe.querying.temporal.filtering import Filter
from support import EXAMPLES, own_members

DOORS = ["bnframe", "bnframe.plugin", "bnframe.testing", "bnframe.sklearn"]


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("bnframe")


def public_things():
    """Each public function and class, and each public member of those classes, by name."""
    found = {}
    for door in map(importlib.import_module, DOORS):
        for name in door.__all__:
            thing = getattr(door, name)
            if not is_ours(thing) or not (inspect.isfunction(thing) or inspect.isclass(thing)):
                continue
            found[name] = thing
            if inspect.isclass(thing):
                for member_name, member in own_members(thing).items():
                    if not member_name.startswith("_") and inspect.isroutine(member):
                        found[f"{name}.{member_name}"] = getattr(thing, member_name)
    of_results = [Picture.render, Filter.update, Filter.forecast]
    return found | {method.__qualname__: method for method in of_results}


THINGS = public_things()


@pytest.mark.parametrize("name", [name for name in THINGS if ">>>" in (THINGS[name].__doc__ or "")])
def test_the_example_runs(name):
    Path("examples").symlink_to(EXAMPLES)
    text = inspect.getdoc(THINGS[name])
    example = doctest.DocTestParser().get_doctest(text, {"bf": bf}, name, None, 0)
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    runner.run(example, out=report.append)
    assert not report, "".join(report)


def is_called_by_users(name):
    """A protocol's methods are written by plugins, and scikit-learn documents what it adds."""
    owner = THINGS.get(name.partition(".")[0])
    return (
        inspect.isroutine(THINGS[name])
        and is_ours(THINGS[name])
        and Protocol not in getattr(owner, "__bases__", ())
    )


@pytest.mark.parametrize("name", list(filter(is_called_by_users, THINGS)))
def test_a_docstring_has_the_arguments_the_result_and_an_example(name):
    text = inspect.getdoc(THINGS[name]) or ""
    signature = inspect.signature(THINGS[name])
    described = re.findall(r"(?m)^    \**(\w+(?:, \w+)*): ", text)
    undescribed = set(signature.parameters) - {"self"} - set(", ".join(described).split(", "))
    assert undescribed == set()
    assert "Returns:" in text or signature.return_annotation in (None, "None")
    assert ">>>" in text
