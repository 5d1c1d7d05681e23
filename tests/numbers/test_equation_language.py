"""The language of equations: what it means, what it refuses, and how it follows edits."""

import copy
import dataclasses
import itertools
import math
import pickle
import random

import numpy as np
import pytest

import bnframe as bf
from bnframe.core.expressions import DISTRIBUTIONS, SELECTIONS, SIGNATURES
from bnframe.core.limits import MAX_EQUATION_DEPTH, MAX_EQUATION_LENGTH
from bnframe.equations.conditionals import conditional
from bnframe.equations.functions import FUNCTIONS
from bnframe.equations.laws import LAWS
from bnframe.plugin import Equation, as_gaussian, from_genie, to_genie
from support import quietly

PARENTS = [
    bf.Variable("X", ()),
    bf.Variable("Z", ()),
    bf.Variable("Vent", ["Shut", "Open"]),
    bf.Variable("Season", ["Winter", "Spring", "Summer"]),
]
VALUES = {"X": 3.0, "Z": -2.0, "Vent": 1, "Season": 2}


def network_with(text, states=(), parents=PARENTS, **details):
    tables = {"Y": Equation(text) if isinstance(text, str) else text}
    for parent in parents:
        size = len(parent.states)
        tables[parent.name] = np.ones(size) / size if size else bf.gaussian(0, sd=1)
    child = bf.Variable("Y", states, [parent.name for parent in parents], **details)
    return bf.Network([*parents, child], tables)


def values_of(network, count=1, **values):
    parents = [np.full(count, (VALUES | values)[name]) for name in network["Y"].parents]
    of_y = conditional("Y", network.distribution("Y"))
    with np.errstate(all="ignore"):
        drawn, explain = of_y.draw(parents, count, np.random.default_rng(0))
    if not np.isfinite(drawn).all():
        raise bf.QueryError(explain(int(np.isfinite(drawn).argmin())))
    return np.array(drawn, float)


def value_of(text, **values):
    return float(values_of(network_with(text), **values)[0])


MEANINGS = {
    "1 + 2*3 - 4/8": 6.5,
    "Y = 2*X - Z - 1": 7,
    "X / Z / 2 * 4": -3,
    "-X^2 + 2**-1": -8.5,
    "2^3^2": 512,
    "X*-Z": 6,
    "1.5e1 + .5 + 2.": 17.5,
    "X = 3": 1,
    "Y = X = 3": 1,
    "(X == 3) + (X <> 3) + (X != 2) + (X <= 3) + (X < 3) + (X >= 4) + (X > Z)": 4,
    "X > 0 and Z > 0 or not X > 5": 1,
    "X > 0 && !(Z > 0) || false": 1,
    "not (X - 3) > 1": 1,
    "Not(0) * 5": 5,
    "X < 0 ? 1 : Z < 0 ? 2 : 3": 2,
    'Vent="Open" ? 10 : 20': 10,
    "If('open' <> Vent, 10, 20)": 20,
    'Season >= "Spring"': 1,
    "Season * 10 + Vent": 21,
    "CHOOSE(Season, 5, 6, 7)": 7,
    'Switch(Season, "Winter", 1, "Summer", 2, 3)': 2,
    "Switch(X, 1, 10, 2, 20, 99) + Switch(X, 1, 10)": 99,
    "pi + Pi() + `X`": 2 * math.pi + 3,
    "Log(Exp(2)) + Log(8, 2) + Log10(100) + Log2(4) + Ln(1) + Pow10(1) + Pow(2, 2)": 23,
    "Round(2.5) + Round(-0.5) + Truncate(-1.7) + Floor(-1.2) + Ceil(1.2) + Sign(Z)": 0,
    "Mod(7, 3) + GCD(12, 18, 8) + LCM(4, 6) + Trim(X, 0, 1) + Abs(Z)": 18,
    "Fact(5) + FactDouble(5) + FactDouble(6) + Combin(10, 2) + Multinomial(2, 5, 3)": 2748,
    "Max(X, Z, 1) + Min(X, Z) + Sum(1, 2) + SumSq(X, Z) + Xor(1, 2, 3)": 18,
    "Atan2(1, 0) + Erf(1) + GammaLn(5)": math.pi / 2 + math.erf(1) + math.log(24),
    "NormDist(0, 0, 2, 1) + NormDist(1, 1, 2, 0) * SqrtPi(8) + Logistic(0)": 2,
    "Interval(X, -Inf, 0, 3, Inf) + Interval(1, 0, 1)": 2,
    "If(Z > 0, Ln(Z), 1) + Choose(Vent, Normal(0, -1), 1)": 2,
    "Z > 0 and Sqrt(Z) > 1": 0,
    "Z < 0 or Sqrt(Z) > 1": 1,
    "1 / (1 + Exp(1000))": 0,
}


@pytest.mark.parametrize("text", MEANINGS)
def test_meaning_and_that_printing_or_translating_keeps_it(text):
    equation = network_with(text).distribution("Y")
    assert value_of(text) == pytest.approx(MEANINGS[text], rel=1e-12)
    assert network_with(str(equation.tree)).distribution("Y") == equation
    assert value_of(from_genie(to_genie(equation))) == pytest.approx(MEANINGS[text], rel=1e-12)


def test_every_function_has_a_meaning():
    assert set(LAWS) == set(DISTRIBUTIONS)
    assert set(SIGNATURES) == {*filter(str.isidentifier, FUNCTIONS), *LAWS, *SELECTIONS}


@pytest.mark.parametrize(("text", "value"), [("-X^2", 9), ("2^3^2", 64), ("3>2>1", 0)])
def test_genie_goes_from_left_to_right(text, value):
    assert value_of(from_genie(f"Y={text}")) == value


def test_names_that_are_not_identifiers():
    names = ["Sepal.Length", "größe", "मूल्य", "Rain[0]", "blood `pressure`", "not", "Pi"]
    parents = [bf.Variable(name, ()) for name in names]
    text = "Sepal.Length + größe + मूल्य + Rain[0] + `blood ``pressure``` + `not` + Pi"
    network = network_with(text, parents=parents)
    assert values_of(network, **dict.fromkeys(names, 2)) == 14
    assert str(network.distribution("Y").tree) == text.replace(" + ", "+")


@pytest.mark.parametrize(
    ("text", "character", "advice"),
    [
        ("", 1, "found the end"),
        ("X +* 2", 4, "expected a number"),
        ("2 X", 3, "expected an operator"),
        ("Normal(X, 1", 12, "closes Normal at character 1"),
        ("1 + Nromal(X, 1)", 5, "did you mean 'Normal'"),
        ("Normal(X)", 1, r"Normal\(mean, sd\)"),
        ("Steps(0, 1, 2, 1)", 1, "cannot take 4 arguments"),
        ("X + Seasn", 5, "did you mean 'Season'"),
        ("Vent = Open", 8, "in quotes"),
        ('Vent = "Opn"', 8, "did you mean 'Open'"),
        ('X = "Open"', 5, "is not a number"),
        ('Vent = "Open', 8, "never closed"),
        ("W = X + 1", 1, "neither this variable"),
        ("X + Y", 5, "depend on itself"),
        ("0 < X < 1", 7, "chained"),
        ("X % 2", 3, "Mod"),
        ("1e999", 1, "too large"),
        ("X ? 1", 6, "':'"),
        ("__import__('os').getcwd()", 1, "unknown function"),
        pytest.param("(" * 10**5, 202, "nested deeper", id="brackets"),
        pytest.param("-" * 150 + "X", MAX_EQUATION_DEPTH + 2, "nested deeper", id="signs"),
        pytest.param("1" * (MAX_EQUATION_LENGTH + 1), "1,000,001", "longer", id="long"),
    ],
)
def test_mistakes_are_located(text, character, advice):
    pattern = f"equation of Y, at character {character}: .*{advice}"
    with pytest.raises(bf.NetworkError, match=pattern) as raised:
        network_with(text)
    assert raised.value.variable == "Y"


def test_a_mistake_of_syntax_is_raised_where_it_is_written():
    with pytest.raises(bf.NetworkError, match="at character 4"):
        bf.equation("X +")
    with pytest.raises(bf.NetworkError, match="must be text"):
        bf.equation(15)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("1 + Ln(Z)", r"character 5: Ln\(-2\) is undefined \(when Z=-2\)"),
        ("Max(0, Sqrt(Z)) > 1 ? 1 : 0", r"Sqrt\(-2\)"),
        ("Normal(0, Z)", "standard deviation of 0 or more"),
        ("Choose(Season, 1, 2)", "position 2, and has values for 0 to 1.*Season=Summer"),
        ("Choose(X / 2, 1, 2, 3)", "position 1.5"),
        ("(X - 3) / (Z + 2)", r"\(0\) / \(0\)"),
        ("1 / (X - 3)", "infinite"),
        ("Poisson(Exp(X * 1000))", "finite parameters"),
    ],
)
def test_an_undefined_value_is_an_error(text, reason):
    with pytest.raises(bf.QueryError, match=f"equation of Y.*{reason}"):
        value_of(text)


def test_large_equations_work():
    assert value_of("+".join(["X"] * 1000)) == 3000
    choice = network_with(f"Choose(X, {', '.join(map(str, range(0, 6000, 2)))})")
    assert values_of(choice, 3, X=[0, 1234, 2999]).tolist() == [0, 2468, 5998]


@pytest.mark.parametrize("opening", ["Abs(", "1*(", "If(Vent,1,", "Normal(0,0)+("])
def test_the_deepest_equations_overflow_no_stack(opening):
    depth = MAX_EQUATION_DEPTH - 1
    network = network_with(opening * depth + "X" + ")" * depth)
    equation = network.distribution("Y")
    assert pickle.loads(pickle.dumps(network)) == network == copy.deepcopy(network)
    assert pickle.loads(pickle.dumps(equation.tree)) == equation.tree
    assert hash(from_genie(to_genie(equation))) == hash(equation)
    assert "X" in repr(equation.tree)
    assert values_of(network, Vent=0) == 3
    assert (as_gaussian(equation) is None) == (opening == "Abs(")


PIECES = [*"()+-*/^?:,=<!`\"'", " not ", " and ", "X", "Vent", '"Open"', "0", "1e308", "\0", "é"]


def test_damaged_equations_give_a_bnframe_error_or_finite_numbers():
    chance, texts = random.Random(0), [*MEANINGS, *LINEAR]
    pieces = [*PIECES * 3, *(f"{name}(" for name in SIGNATURES)]
    for _ in range(1500):
        text = chance.choice(texts)
        start, patch = chance.randint(0, len(text)), chance.choices(pieces, k=chance.randint(0, 2))
        text = text[:start] + "".join(patch) + text[start + chance.choice([0, 1, 3, 999]) :]
        check_damaged(text, chance.choice([(), ("no", "yes")]))


def check_damaged(text, states):
    try:
        network = quietly(network_with, text, states)
    except bf.NetworkError as error:
        assert "at character" in str(error)  # noqa: PT017
        return
    equation = network.distribution("Y")
    assert Equation(str(equation.tree), equation.family) == equation
    as_gaussian(equation)
    try:
        assert np.isfinite(values_of(network, 2, X=[3, 0])).all()
    except bf.QueryError as error:
        assert "equation of Y" in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("text", "states", "edges", "state"),
    [
        ("X > 0", ["yes", "no"], None, "yes"),
        ("X < 0", ["False", "True"], None, "False"),
        ("Bernoulli(1)", ["present", "absent"], None, "present"),
        ("X > 0", ["low", "high"], None, "high"),
        ('If(X > 5, "a", Choose(Vent, "b", "c"))', ["a", "b", "c"], None, "c"),
        ("X - 1", ["a", "b", "c"], None, "c"),
        ("Categorical(0, 1, 0)", ["a", "b", "c"], [5, 6, 7, 8], "b"),
        ("X * 10", ["child", "adult"], [0, 18, 30], "adult"),
        ("Vent", ["Open", "Ajar", "Shut"], None, "Open"),
    ],
)
def test_the_state_of_a_discrete_variable(text, states, edges, state):
    network = network_with(text, states, edges=edges)
    assert values_of(network) == states.index(state)
    assert value_of(from_genie(to_genie(network.distribution("Y")))) == states.index(state)


def test_results_that_are_no_state():
    for text in ("2", "0.5", "Categorical(0.2, 0.3, 0.5)", '"c"'):
        with pytest.raises(bf.NetworkError, match="at character 1"):
            network_with(text, ["a", "b"])
    with pytest.raises(bf.QueryError, match="gives 3, which is not the position"):
        values_of(network_with("X", ["a", "b"]))
    with pytest.raises(bf.QueryError, match="3 is in none of the intervals between 0, 1, 2"):
        values_of(network_with("X", ["a", "b"], edges=[0, 1, 2]))


@pytest.mark.parametrize("states", [["yes", "no"], ["1", "2"]])
def test_positions_that_contradict_the_states_are_warned_of_once(states):
    parents = [bf.Variable("A", states)]
    with pytest.warns(bf.BnframeWarning, match=f"{states[0]} is 0, {states[1]} is 1"):
        network = network_with("5 * A", parents=parents)
    assert pickle.loads(pickle.dumps(network)) == network.replace(name="")
    assert network_with(Equation("5 * A", quiet=True), parents=parents) == network
    assert network_with("Choose(A, 0, 5)", parents=parents) != network


def edited(network, **changes):
    """The network with some variables' fields changed, and `Y` following any renamed parents."""
    variables = {
        name: dataclasses.replace(v, **changes.get(name, {})) for name, v in network.items()
    }
    if "parents" not in changes.get("Y", {}):
        parents = [variables[name].name for name in network["Y"].parents]
        variables["Y"] = dataclasses.replace(variables["Y"], parents=parents)
    tables = {v.name: network.distribution(name) for name, v in variables.items() if v.name != name}
    return network.replace(variables=variables.values(), tables=tables)


def test_edits_keep_the_meaning():
    network = network_with('Y = If(Vent = "Open", X - Z, Pi) + Season')
    renamed = edited(network, X={"name": "Pi"}, Z={"name": "z 2"}, Vent={"states": ["Shut", "Up"]})
    assert renamed.distribution("Y").text == 'If(Vent="Up",Pi-`z 2`,Pi())+Season'
    reordered = edited(
        network, Y={"parents": ["Season", "Z", "Vent", "X"]}, Vent={"states": ["Open", "Shut"]}
    )
    assert values_of(reordered, Vent=0) == values_of(network, Vent=1) == 7
    assert values_of(edited(network_with("X"), Y={"parents": ["X"]})) == 3

    truth = network_with("X > 0", ["yes", "no"])
    assert values_of(edited(truth, Y={"states": ["no", "yes"]})) == 1
    assert values_of(edited(truth, Y={"states": ["true", "false"]})) == 0


@pytest.mark.parametrize(
    ("text", "states", "changes"),
    [
        ("Season", (), {"Season": {"states": ["Summer", "Spring", "Winter"]}}),
        ("Choose(Vent, 1, 2)", (), {"Vent": {"states": ["Open", "Shut"]}}),
        ("X + Z", (), {"Y": {"parents": ["X"]}}),
        ("Categorical(0.1, 0.9)", ["a", "b"], {"Y": {"states": ["b", "a"]}}),
        ("X > 0", ["yes", "no"], {"Y": {"states": ["high", "low"]}}),
        ("Floor(X)", ["a", "b"], {"Y": {"edges": [0, 5, 10]}}),
    ],
)
def test_edits_that_would_change_the_meaning_are_refused(text, states, changes):
    with pytest.raises(bf.NetworkError, match="Y needs a new equation"):
        edited(network_with(text, states), **changes)


# Each has the intercept, the slopes of X and Z, and the sd, given the positions of Vent and Season.
LINEAR = {
    "15": lambda vent, season: (15, 0, 0, 0),
    "Z*2 + Normal(2, 0.5) + -3*X": lambda vent, season: (2, -3, 2, 0.5),
    "Normal(1, 3) - Normal(X / 4, 4)": lambda vent, season: (1, -0.25, 0, 5),
    "-2 * Normal(Normal(Z, 3), Sqrt(16))": lambda vent, season: (0, 0, -2, 10),
    'Normal(If(Vent="Open", 2, 8) * X, Season)': lambda v, s: (0, 2 if v else 8, 0, s),
    "Choose(Season, X, Normal(Z, 1), 3)": lambda v, s: (3 * (s == 2), s == 0, s == 1, s == 1),
    "If(Vent, X, 2) * If(Vent, 3, Z)": lambda vent, season: (0, 3 * vent, 2 - 2 * vent, 0),
    "Switch(Season, 1, Exp(Vent) * X)": lambda v, s: (0, math.exp(v) * (s == 1), 0, 0),
}


@pytest.mark.parametrize("text", LINEAR)
def test_linear_gaussians_are_recognised(text):
    gaussian = as_gaussian(network_with(text).distribution("Y"))
    assert gaussian.parent_sizes == (0, 0, 2, 3)
    for at in itertools.product(range(2), range(3)):
        found = [gaussian.intercepts[at], *gaussian.coefficients[at], gaussian.sds[at]]
        assert found == pytest.approx(list(map(float, LINEAR[text](*at))))


def test_other_equations_are_not_taken_for_linear():
    others = ["X*Z", "1/X", "X^2", "Normal(0, X)", "X*Normal(0, 1)", "If(X > 0, X, 0)", "Abs(X)"]
    others += ["Bernoulli(0.5)", "Normal(0, 1 - Season)", "X / Vent", "Choose(Season, X, Z)"]
    assert [text for text in others if as_gaussian(network_with(text).distribution("Y"))] == []
    switches = [bf.Variable(f"S{place}", ["a", "b"]) for place in range(80)]
    assert as_gaussian(network_with("S0", parents=switches).distribution("Y")) is None
    assert as_gaussian(network_with("0", ["a", "b"]).distribution("Y")) is None


def test_genie_gets_its_own_names_and_no_second_draw():
    equation = network_with('If(Vent = "Open", Log(X), 0)').distribution("Y")
    family = [bf.Variable(f"{v.name}_", [f"s_{s}" for s in v.states]) for v in equation.family]
    assert to_genie(equation, family) == 'Y_=If(Vent_="s_Open",Ln(X_),0)'
    with pytest.raises(bf.DeclinedError, match="no function like Floor"):
        to_genie(network_with("Floor(Normal(0, 1))").distribution("Y"))


def test_a_typeset_sign_is_named_with_what_to_type():
    network = bf.Network().add("X", (), bf.gaussian(0, sd=1))
    with pytest.raises(bf.NetworkError, match=r"write \^2 in place of ²"):
        network.add("Y", (), bf.equation("X² + 1"), parents=["X"])
