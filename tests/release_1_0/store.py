"""Writes the files in stored/. Run it only with release 1.0.0, commit 9679ce1, on the path:

    PYTHONPATH=RELEASE:RELEASE/formats:RELEASE/plugins:tests python -P -m release_1_0.store

Files written by any later version would prove nothing. That release cannot pickle an Engine, a
Picture or a table rule, so none is stored.
"""

import dataclasses
import itertools
import json
import pickle
import warnings
from collections.abc import Mapping
from unittest import mock

import numpy as np

import bnframe as bf
from bnframe import plugin, sklearn, testing
from release_1_0 import samples
from release_1_0.samples import AGE, STORED, WET, clinic, garden

# What is recorded of the classes whose public attributes are not their dataclass fields.
ATTRIBUTES = {
    "Answer": ["backend", "diagnostics", "exact", "joint", "log_evidence", "standard_errors"],
    "Families": ["child", "parents", "candidates"],
    "Network": ["name", "description", "properties", "arcs", "model"],
    "Pattern": ["parents", "undirected", "adjacent"],
}


def constructed():
    """One instance of each public class that users and plugins construct themselves."""
    pair = np.array([0.25, 0.75])
    query = plugin.Query((0,), {2: 1}, {1: np.array([1.0, 0.5])}, 3)
    loss = bf.Loss("renamed", "name", "a b", "a b", "a_b")
    constraints = plugin.Constraints(~np.eye(2, dtype=bool), np.zeros((2, 2), bool), 1)
    outcome = testing.Outcome("backend", "evidence", "passed", "in full")
    instances = [
        clinic(),
        clinic()[AGE],
        loss,
        garden().model,
        query,
        constraints,
        outcome,
        testing.Report([outcome]),
        plugin.Assignment((1, 0), -1.5),
        plugin.Batch(np.array([[0, -1], [1, 1]], np.int8), (0,), np.array([2.0, 3.0])),
        plugin.BatchBeliefs({0: pair.reshape(2, 1)}, np.array([-0.5])),
        plugin.Beliefs({0: pair}, -0.5, {0: pair / 100}, {"samples": 10}, ("few samples",)),
        plugin.Cost(0.25, 1024),
        plugin.Counts(np.array([[[1.0, 2.0], [3.0, 4.0]]]), np.array([2.0]), 10.0),
        plugin.Derivatives({0: pair}, -0.5),
        plugin.ExpectedCounts([pair], -3.0, 1.0),
        plugin.Export(garden(), True, [loss]),
        plugin.Families(2, (0,), (None, 1)),
        plugin.Fit([(), (0,)], [pair, np.eye(2)], (-3.0, -2.0), False, ("a note",)),
        plugin.Pattern.of([(), (), (0, 1), (0,)]),
        plugin.Preparation(garden().model, 5, 6, query, 7, 2**20),
        plugin.Source(b'{"A": 1}\r\n', "utf-8", True, [loss]),
        plugin.Task(
            ["a", "b"], [2, 2], None, None, constraints, None, [(), (0,)], [1], 0, {0: pair}, {}, 9
        ),
    ]
    return {type(instance).__name__: instance for instance in instances}


def errors():
    """One instance of each error and warning."""
    instances = [
        bf.BnframeError("base"),
        bf.BnframeWarning("doubt"),
        bf.DataError("rows"),
        bf.DeclinedError("declined"),
        bf.FormatError("syntax", 12),
        bf.ImpossibleEvidenceError("impossible", ["Rain", "Wet"]),
        bf.LossError("lost", 3),
        bf.LossWarning("dropped"),
        bf.NetworkError("cycle", "Rain"),
        bf.OptionError("option"),
        bf.PluginError("plugin"),
        bf.QueryError("query"),
        bf.TooLargeError("large"),
        bf.UnknownNameError("name"),
    ]
    return {type(instance).__name__: instance for instance in instances}


def other_results():
    network = garden()
    sampled = bf.query(network, "Rain", evidence=WET, backend="sampling", options={"samples": 4000})
    return {
        "joint answer": bf.query(network, "Rain", "Wet", joint=True),
        "sampled answer": sampled,
        "table": network.table("Wet"),
        "layout": plugin.layout(network, dict.fromkeys(network, (60, 30))),
    }


class Impatient:
    """A learner, and its plugin, that is stopped by Ctrl-C after its first report."""

    capabilities = frozenset({"structure"})

    def learn(self, task):
        task.monitor.report(plugin.Fit([(), (0,), (0, 1)]), "first graph")
        raise KeyboardInterrupt

    @plugin.hookimpl
    def bnframe_learners(self):
        return {"impatient": Impatient}


def interruption():
    plugin.register(Impatient())
    try:
        bf.learn(samples.COMPLETE_ROWS, learner="impatient")
    except KeyboardInterrupt as interrupted:
        return interrupted


def references():
    """The public functions and classes, which pickle stores by module and name."""
    found = {}
    for module in (bf, plugin, testing, sklearn):
        for name in module.__all__:
            thing = getattr(module, name)
            if hasattr(thing, "__qualname__") and thing.__module__.startswith("bnframe"):
                found[f"{module.__name__}:{name}"] = thing
    return found


def described(thing):
    """The public content of an object, as JSON. `assert_matches` in test_stored.py reads it."""
    if isinstance(thing, np.ndarray | np.generic):
        return thing.tolist()
    if isinstance(thing, bytes):
        return {"bytes": thing.hex()}
    if isinstance(thing, set | frozenset):
        return {"members": sorted(thing)}

    names = ATTRIBUTES.get(type(thing).__name__, [])
    if isinstance(thing, BaseException):
        names = ["args", *vars(thing)]
    elif not names and dataclasses.is_dataclass(thing):
        names = [field.name for field in dataclasses.fields(thing)]

    description = {}
    if names:
        description["attributes"] = {name: described(getattr(thing, name)) for name in names}
    if isinstance(thing, Mapping):
        description["items"] = [[described(key), described(thing[key])] for key in thing]
    if description:
        return description
    if isinstance(thing, list | tuple):
        return [described(item) for item in thing]
    return thing


def store_descriptions(file_name, things):
    lines = [f"{json.dumps(name)}: {json.dumps(described(things[name]))}" for name in things]
    (STORED / file_name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def store_pickles(file_name, things):
    """Each object is a pickle of its own, so that one that fails does not hide the others."""
    pickles = {name: pickle.dumps(thing) for name, thing in things.items()}
    (STORED / file_name).write_bytes(pickle.dumps(pickles))


def store_rows():
    bf.sample(garden(), 120, out=samples.COMPLETE_ROWS)
    header, *lines = samples.COMPLETE_ROWS.read_text().splitlines()
    rows = [line.split(",") for line in lines]
    for number, row in enumerate(rows[::2]):
        row[number % 3] = ""
    samples.ROWS_WITH_GAPS.write_text("\n".join([header, *map(",".join, rows)]) + "\n")


def store_networks():
    lossy = {}
    for format in samples.FORMATS:
        whole, portable = samples.network_file(format), samples.network_file(format, True)
        bf.save(clinic(), whole, format=format)
        bf.save(clinic(), portable, format=format, portable=True)
        if portable.read_bytes() == whole.read_bytes():
            portable.unlink()
        for path in (whole, portable):
            if path.exists() and bf.load(path) != clinic():
                lossy[path.name] = bf.load(path)
    store_descriptions("lossy-networks.values.json", lossy)


def store_objects():
    objects = samples.results() | other_results() | constructed() | errors()
    objects["interruption"] = interruption()
    store_pickles("objects.pickle", objects)
    store_descriptions("objects.values.json", objects)
    store_pickles("references.pickle", references())

    classifier = sklearn.BayesianNetworkClassifier("tan", options={"smoothing": 2}, random_state=5)
    classifier.fit(samples.FEATURES, samples.CLASSES)
    (STORED / "classifier.pickle").write_bytes(pickle.dumps(classifier))
    posteriors = {"posteriors": classifier.predict_proba(samples.FEATURES[::13])}
    store_descriptions("classifier.values.json", posteriors)


def store_checkpoints():
    for name, arguments in samples.checkpointed_runs().items():
        path = STORED / f"{name}.checkpoint"
        path.unlink(missing_ok=True)
        options = {"rounds": 2} if name == "structural-em" else {"max_iterations": 2}
        # Checkpoints are seconds apart, so a fast clock makes every step write one.
        with mock.patch("time.monotonic", itertools.count(step=10).__next__):
            bf.learn(samples.ROWS_WITH_GAPS, checkpoint=path, options=options, **arguments)


if __name__ == "__main__":
    warnings.simplefilter("ignore", bf.BnframeWarning)
    STORED.mkdir(exist_ok=True)
    store_rows()
    store_networks()
    store_objects()
    store_checkpoints()
