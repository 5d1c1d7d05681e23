"""The conformance kit catches faults planted in importers and exporters."""

from dataclasses import replace

import pytest

import bnframe as bf
from bnframe_formats import native
from planted import checked, failures, status


@pytest.mark.parametrize("readable", [True, False])
def test_an_exporter_that_drops_something_unreported_is_caught(readable):
    class Forgetful(native.Writer):
        def write(self, export):
            bare = [replace(variable, description="") for variable in export.network.values()]
            return super().write(replace(export, network=export.network.replace(variables=bare)))

    report = checked(exporter=Forgetful, **({"importer": native.Reader} if readable else {}))
    assert "description" in failures(report)["loss reports"]


class Sketch:
    """An exporter with no importer. It writes what `facts` gives, and reports all but tables."""

    extensions = (".planted",)

    def facts(self, network):
        return [(v.states, v.parents, network.table(n).tolist()) for n, v in network.items()]

    def write(self, export):
        fields = ("name", "label", "description", "position", "edges", "properties")
        export.losses.extend(bf.Loss("dropped", field) for field in fields)
        return repr(self.facts(export.network))


class WritesOnlyRoots(Sketch):
    def facts(self, network):
        return [fact for fact in super().facts(network) if not fact[1]]


class SortsParentsInFile(Sketch):
    def facts(self, network):
        return [(states, sorted(own), table) for states, own, table in super().facts(network)]


class RefusesLabelsAndDropsStates(Sketch):
    def facts(self, network):
        if any(variable.label for variable in network.values()):
            raise bf.FormatError("labels cannot be written")
        return [fact[1:] for fact in super().facts(network)]


@pytest.mark.parametrize(
    ("exporter", "catcher"),
    [
        (WritesOnlyRoots, "parent order"),
        (SortsParentsInFile, "parent order"),
        (RefusesLabelsAndDropsStates, "loss reports"),
    ],
)
def test_faulty_exporters_with_no_importer_are_caught(exporter, catcher):
    assert checked(exporter=Sketch).passed
    assert catcher in failures(checked(exporter=exporter))


def test_an_exporter_that_refuses_everything_has_passed_nothing():
    class Refuses(Sketch):
        def write(self, export):
            raise bf.FormatError("nothing can be written")

    assert {each.status for each in checked(exporter=Refuses).outcomes} == {"skipped"}


@pytest.mark.parametrize(
    ("substitute", "catcher"),
    [
        (None, "other content"),
        (bf.Network(), "other content"),
        (bf.Network().add("A", ["s0", "s1"], [0.5, 0.5]), "its own files, whole and cut short"),
    ],
)
def test_an_importer_that_makes_up_a_result_is_caught(substitute, catcher):
    class Lenient(native.Reader):
        def read(self, source):
            try:
                return super().read(source)
            except bf.BnframeError:
                return substitute

    assert catcher in failures(checked(importer=Lenient, exporter=native.Writer))


class SketchesGates(Sketch):
    kinds = frozenset({"dense", "noisy-max"})

    def facts(self, network):
        return [(v.states, v.parents, self.numbers(network, n)) for n, v in network.items()]

    def numbers(self, network, name):
        held = network.distribution(name)
        return held.tolist() if held.kind == "dense" else self.gate_numbers(held)

    def gate_numbers(self, gate):
        return gate.rows.tolist(), gate.order


class ForgetsTheLeak(SketchesGates):
    def gate_numbers(self, gate):
        return gate.rows[:-1].tolist(), gate.order


class ForgetsTheOrder(SketchesGates):
    def gate_numbers(self, gate):
        return gate.rows.tolist()


class ExpandsEveryGate(Sketch):
    kinds = SketchesGates.kinds


def test_only_an_exporter_that_declares_gates_is_checked_on_them():
    assert "gates" not in {each.check for each in checked(exporter=Sketch).outcomes}
    assert status(checked(exporter=SketchesGates), "gates") == "passed"


@pytest.mark.parametrize("exporter", [ForgetsTheLeak, ForgetsTheOrder, ExpandsEveryGate])
def test_an_exporter_that_mishandles_gates_is_caught(exporter):
    assert list(failures(checked(exporter=exporter))) == ["gates"]
