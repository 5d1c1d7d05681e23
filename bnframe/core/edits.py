"""The methods that edit a network. The work is done in the folder `editing/`.

Some edits need inference, which the core does not have, so `bnframe/__init__.py` supplies that
folder, as it supplies the drawing for notebooks.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias, cast

Weights: TypeAlias = Sequence[float] | Mapping[str, float] | None

_import_editing: Callable[[], Any]


def set_editing(import_editing: Callable[[], Any]) -> None:
    """Name the function that gives a module with a function for each edit."""
    global _import_editing
    _import_editing = import_editing


class Editable:
    """The edits of a `Network`. Each returns a new one, which keeps the annotations.

    An edit that a variable's kind cannot hold exactly raises a `NetworkError` that names the
    variable. None turns a table or a Gaussian into an equation, which would cost exact inference.

    In a dynamic network, a name without its step, such as `Rain`, edits every slice.
    """

    _dynamic: bool

    def remove(self, name: str) -> Self:
        """Sum a variable out, so that the others keep their joint distribution.

        Its children inherit its parents. Several children also gain arcs to one another, and share
        their parents, since they depended on one another through it (Shachter, 1986). A utility
        takes its expected value. To drop a variable without that, remove its arcs first.

        Args:
            name: The variable.

        Returns:
            A new network.

        Raises:
            NetworkError: The result cannot be held exactly, as when a Gaussian would become a
                mixture, or the variable is a decision with children or is seen by a decision.
            TooLargeError: A new table would be past the limits.

        Example:
            >>> bf.load("examples/burglary.bif").remove("Alarm")["MaryCalls"].parents
            ('Burglary', 'Earthquake', 'JohnCalls')
        """
        return self._edit("remove", name)

    def rename(self, names: Mapping[str, str]) -> Self:
        """Give variables new names. No number changes, and equations follow the names.

        Args:
            names: The new name for each old one. Two variables may swap names.

        Returns:
            A new network.

        Raises:
            NetworkError: Two variables would have one name.

        Example:
            >>> bf.load("examples/burglary.bif").rename({"Alarm": "Siren"})["JohnCalls"].parents
            ('Siren',)
        """
        return self._edit("rename", names)

    def add_arc(self, parent: str, child: str) -> Self:
        """Add an arc that has no effect yet, so that the joint distribution stays as it is.

        The child's rows are repeated for each state of its new parent, which comes last. A gate
        gets a cause with no effect, and a Gaussian a slope of 0. A decision now sees the parent.
        If the arc makes a path by which one decision remembers another, a warning says so.

        Args:
            parent: The variable that the arc leaves.
            child: The variable that it enters.

        Returns:
            A new network.

        Raises:
            NetworkError: The arc exists, would close a cycle, leaves a utility, or leads from a
                continuous variable to a table.
            TooLargeError: The child's table would be past the limits.

        Example:
            >>> network = bf.load("examples/burglary.bif").add_arc("Earthquake", "Burglary")
            >>> network.table("Burglary").tolist()
            [[0.001, 0.999], [0.001, 0.999]]
        """
        return self._edit("add_arc", parent, child)

    def remove_arc(self, parent: str, child: str, weights: Weights = None) -> Self:
        """Remove an arc. The child's rows become their mean over the parent's states.

        A gate adds that mean effect to its leak. A continuous parent is held at its mean, with a
        note. A decision no longer sees the parent, unless it remembers it.

        Args:
            parent: The variable that the arc leaves.
            child: The variable that it enters.
            weights: A weight for each of the parent's states, in a list or by name. By default
                they are equal. One that is left out is 0, so `{"no": 1}` keeps the rows of "no".

        Returns:
            A new network.

        Raises:
            NetworkError: There is no such arc, or the mean is a mixture that the child's kind
                cannot hold.
            OptionError: The weights are negative, all zero, or not one for each state.

        Example:
            >>> network = bf.load("examples/burglary.bif").remove_arc("Alarm", "JohnCalls")
            >>> network.table("JohnCalls").round(3).tolist()
            [0.475, 0.525]
        """
        return self._edit("remove_arc", parent, child, weights)

    def reverse_arc(self, parent: str, child: str) -> Self:
        """Turn an arc round by Bayes' rule, so that the joint distribution stays as it is.

        Each end inherits the other's parents (Shachter, 1986). A row for what cannot happen gets
        the parent's old distribution. A gate becomes a full table, and a linear equation a
        Gaussian, with a note.

        Args:
            parent: The variable that the arc leaves now.
            child: The variable that it enters now.

        Returns:
            A new network.

        Raises:
            NetworkError: There is no such arc, another path would make it a cycle, or its ends
                are not both discrete or both Gaussian.
            TooLargeError: A new table would be past the limits.

        Example:
            >>> network = bf.load("examples/burglary.bif").reverse_arc("Burglary", "Alarm")
            >>> network["Burglary"].parents
            ('Earthquake', 'Alarm')
        """
        return self._edit("reverse_arc", parent, child)

    def rename_states(self, name: str, names: Mapping[str, str]) -> Self:
        """Give states new names. No number changes, and equations follow the names.

        Args:
            name: The variable.
            names: The new name for each old one. Two states may swap names.

        Returns:
            A new network.

        Raises:
            NetworkError: Two states would have one name.

        Example:
            >>> network = bf.load("examples/burglary.bif")
            >>> network.rename_states("Alarm", {"yes": "ringing"})["Alarm"].states
            ('ringing', 'no')
        """
        return self._edit("rename_states", name, names)

    def reorder_states(self, name: str, states: Sequence[str]) -> Self:
        """Put a variable's states in another order. Each keeps its numbers.

        Args:
            name: The variable.
            states: All its states, in the new order.

        Returns:
            A new network.

        Raises:
            NetworkError: A state is left out, or the states are intervals, which must increase.

        Example:
            >>> network = bf.load("examples/burglary.bif")
            >>> network.reorder_states("Burglary", ["no", "yes"]).table("Burglary").tolist()
            [0.999, 0.001]
        """
        return self._edit("reorder_states", name, states)

    def add_state(
        self, name: str, state: str, *, like: str | None = None, edge: float | None = None
    ) -> Self:
        """Add a state of probability 0, so that the joint distribution stays as it is.

        Args:
            name: The variable.
            state: The new state, which comes last.
            like: The state whose rows the children copy for the new one. By default, the last.
            edge: If the states are intervals, the far bound of the new one. A bound below all
                others puts the state first.

        Returns:
            A new network.

        Raises:
            NetworkError: The variable is continuous or has this state, or `edge` does not fit.

        Example:
            >>> network = bf.load("examples/burglary.bif").add_state("Alarm", "broken")
            >>> network.table("JohnCalls").tolist()
            [[0.9, 0.1], [0.05, 0.95], [0.05, 0.95]]
        """
        return self._edit("add_state", name, state, like, edge)

    def remove_state(self, name: str, state: str) -> Self:
        """Remove a state. The variable's rows are scaled to sum to 1 again.

        A row that had no other state becomes uniform, with a warning. The children lose their rows
        for the state. Unless it is a gate's strongest, that becomes a full table, with a note.

        Args:
            name: The variable.
            state: One of its states.

        Returns:
            A new network.

        Raises:
            NetworkError: It is the only state, an interval between two others, or one that the
                variable's equation may give.

        Example:
            >>> network = bf.Network().add("Sky", ["sun", "cloud", "rain"], [0.3, 0.2, 0.5])
            >>> network.remove_state("Sky", "rain").table("Sky").tolist()
            [0.6, 0.4]
        """
        return self._edit("remove_state", name, state)

    def merge_states(
        self, name: str, states: Sequence[str], into: str, weights: Weights = None
    ) -> Self:
        """Make several states one, which has the place of the first and the sum of their chances.

        The children's rows for it are the weighted mean of their rows for those states. What the
        children told of one another through the difference between those states is lost.

        Args:
            name: The variable.
            states: The states to merge. Intervals must be neighbours.
            into: The name of the merged state.
            weights: A weight for each of those states, in a list or by name. By default they are
                the states' prior probabilities, or equal for a decision.

        Returns:
            A new network.

        Raises:
            NetworkError: A child's mean is a mixture that its kind cannot hold.
            OptionError: The weights are negative, all zero, or not one for each state.

        Example:
            >>> network = bf.Network().add("Sky", ["sun", "cloud", "rain"], [0.25, 0.25, 0.5])
            >>> network.merge_states("Sky", ["sun", "cloud"], "dry").table("Sky").tolist()
            [0.5, 0.5]
        """
        return self._edit("merge_states", name, states, into, weights)

    def split_state(
        self,
        name: str,
        state: str,
        into: Sequence[str],
        weights: Weights = None,
        *,
        edges: Sequence[float] | None = None,
    ) -> Self:
        """Make one state several, which share its probability and which the children treat alike.

        Every other variable keeps its distribution. A gate becomes a full table, with a note.

        Args:
            name: The variable.
            state: The state to split.
            into: The names of the new states, which take its place.
            weights: Their shares, in a list or by name. By default they are equal, and for finite
                intervals they go by width. An equation that gives a number finds the shares itself.
            edges: If the states are intervals, the bounds between the new ones.

        Returns:
            A new network.

        Raises:
            NetworkError: A name is taken, or `edges` do not lie inside the interval.
            OptionError: The weights are negative, all zero, or not one for each state.

        Example:
            >>> network = bf.Network().add("Sky", ["dry", "rain"], [0.5, 0.5])
            >>> network.split_state("Sky", "dry", ["sun", "cloud"], [3, 1]).table("Sky").tolist()
            [0.375, 0.125, 0.5]
        """
        return self._edit("split_state", name, state, into, weights, edges)

    def as_dynamic(self) -> Self:
        """Let the last slice repeat, so that the network goes on for any number of steps.

        The variables need names such as `Rain[0]` and `Rain[1]`, and any others stand outside time.
        A variable that a slice lacks is copied from the slice before, so what never changes is
        written once. pyAgrum's older names, such as `Rain0` and `Raint`, are taken with a note.

        Returns:
            A dynamic network, with its static variables first and then its slices in order.

        Raises:
            NetworkError: No name shows a slice, an arc leads back in time or from a slice to a
                static variable, or a variable's states differ between slices.

        Example:
            >>> network = bf.Network().add("Level[0]", (), bf.gaussian(0, sd=10))
            >>> reading = bf.gaussian(0, {"Level[0]": 1}, sd=2)
            >>> network = network.add("Gauge[0]", (), reading, parents=["Level[0]"])
            >>> drift = bf.gaussian(0, {"Level[0]": 1}, sd=1)
            >>> network = network.add("Level[1]", (), drift, parents=["Level[0]"])
            >>> network.as_dynamic()["Gauge[1]"].parents
            ('Level[1]',)
        """
        return cast(Self, _import_editing().as_dynamic(self))

    def unroll(self, steps: int) -> Self:
        """Make the ordinary network that a dynamic one is over so many steps.

        Args:
            steps: The number of steps, of which the first is step 0.

        Returns:
            A network that is not dynamic, with a variable such as `Rain[7]` for each step.

        Raises:
            NetworkError: The network is not dynamic, and `as_dynamic` cannot make it so.
            TooLargeError: The result would be past the limits.

        Example:
            >>> list(bf.load("examples/umbrella.xdsl").unroll(3))[-2:]
            ['Rain[2]', 'Umbrella[2]']
        """
        return cast(Self, _import_editing().unroll(self, steps))

    def _edit(self, function: str, *arguments: object) -> Self:
        editing = _import_editing()
        if self._dynamic:
            return cast(Self, editing.edit_slices(self, getattr(editing, function), *arguments))
        return cast(Self, getattr(editing, function)(self, *arguments))
