"""One component of each role, written against release 1.0.0. It must keep working as it is.

In a test: `from release_1_0 import old_plugin`, then `bnframe.plugin.register(old_plugin)`.
"""

import json
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import typer

import bnframe
from bnframe import DeclinedError, FormatError, ImpossibleEvidenceError, Loss, Variable
from bnframe.plugin import Beliefs, Families, Fit, check_memory, hookimpl, option

BNFRAME_API = 1
HEADER = "#old-lines 1"


class Enumeration:
    """Exact: sums over every combination of states."""

    capabilities = frozenset({"exact"})

    def prepare(self, request):
        self.model, self.budget = request.model, request.max_memory
        return self

    def marginals(self, query):
        model = self.model
        needed = model.ancestors(query.variables)
        shape = [1 if v in query.evidence else model.cardinalities[v] for v in needed]
        check_memory("enumeration", 32 * np.prod(shape, dtype=object), self.budget)
        states = dict(zip(needed, np.indices(shape, sparse=True))) | dict(query.evidence)

        factors = [model.tables[v][tuple(states[u] for u in model.family(v))] for v in needed]
        factors += [weights[states[v]] for v, weights in query.likelihood.items()]
        with np.errstate(divide="ignore"):
            logs = sum(map(np.log, factors), np.zeros(shape))
        if logs.max() == -np.inf:
            raise ImpossibleEvidenceError

        joint = np.exp(logs - logs.max())
        marginals = {}
        for target in query.targets:
            by_state = joint.swapaxes(0, needed.index(target))
            marginals[target] = by_state.reshape(len(by_state), -1).sum(axis=1) / joint.sum()
        return Beliefs(marginals, float(logs.max() + np.log(joint.sum())))


@dataclass(frozen=True)
class BestParent:
    """Each variable takes, from the columns before it, the parent that scores best."""

    capabilities = frozenset({"structure"})

    margin: float = option(0.0, "How much a parent must raise the score", low=0)

    def learn(self, task):
        if task.constraints.required.any() or task.constraints.max_parents < 1:
            raise DeclinedError("old-best-parent chooses one parent freely")
        parents = []
        for child in range(len(task.names)):
            earlier = [v for v in range(child) if task.constraints.allowed[v, child]]
            [counts] = task.rows.families([Families(child, (), [None, *earlier])])
            scores = task.score.score(counts)
            best = int(scores.argmax())
            parents.append([earlier[best - 1]] if scores[best] > scores[0] + self.margin else [])
        return Fit(parents)


@dataclass(frozen=True)
class Penalised:
    """The log-likelihood, less a fixed price for each parameter."""

    price: float = option(3.0, "What one free parameter costs", low=0)

    def score(self, counts):
        table = counts.table
        totals = table.sum(axis=2, keepdims=True)
        shares = np.divide(table, totals, out=np.ones_like(table), where=table > 0)
        fit = (table * np.log(shares)).sum(axis=(1, 2))
        return np.asarray(fit - self.price * counts.configurations * (table.shape[2] - 1))


class LinesImporter:
    """A header, and then a line for each variable: its name, states, parents and table."""

    extensions = (".lines",)

    def recognizes(self, source):
        return source.head.startswith(HEADER)

    def read(self, source):
        header, *lines = source.text.rstrip().split("\n")
        if header != HEADER:
            raise FormatError(f"expected {HEADER!r}", line=1)
        variables, tables = [], {}
        for number, line in enumerate(lines, 2):
            try:
                name, states, parents, table = json.loads(line)
                variables.append(Variable(name, states, parents))
            except (ValueError, TypeError):
                raise FormatError("expected [name, states, parents, table]", number) from None
            tables[name] = table
        return source.network(variables, tables)


class LinesExporter:
    """Writes what `LinesImporter` reads, and drops every annotation."""

    extensions = (".lines",)

    def write(self, export):
        network, lines = export.network, [HEADER]
        for field in ("name", "description", "properties"):
            if getattr(network, field):
                export.losses.append(Loss("dropped", field))
        for name, variable in network.items():
            for field in ("label", "description", "position", "edges", "properties"):
                if getattr(variable, field):
                    export.losses.append(Loss("dropped", field, name))
            table = network.table(name).tolist()
            lines.append(json.dumps([name, variable.states, variable.parents, table]))
        return "\n".join(lines) + "\n"


def roots(path: Annotated[str, typer.Argument(metavar="NET", help="A network file.")]):
    """List the variables that have no parents."""
    for variable in bnframe.load(path).values():
        if not variable.parents:
            typer.echo(variable.name)


@hookimpl
def bnframe_backends():
    return {"old-exact": Enumeration}


@hookimpl
def bnframe_learners():
    return {"old-best-parent": BestParent}


@hookimpl
def bnframe_scores():
    return {"old-penalised": Penalised}


@hookimpl
def bnframe_importers():
    return {"old-lines": LinesImporter}


@hookimpl
def bnframe_exporters():
    return {"old-lines": LinesExporter}


@hookimpl
def bnframe_commands():
    return {"old-roots": roots}
