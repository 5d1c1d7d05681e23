"""Writing, unrolling and editing a dynamic network."""

import pickle

import pytest

import bnframe as bf
from bnframe_plugins.explorer.editor.edits import EDITS
from dynamic_networks import UMBRELLA, assert_same, random_dynamic, unrolled
from support import told

YES_NO = ["yes", "no"]
EVEN = [0.5, 0.5]


def network_of(parents):
    variables = [bf.Variable(name, YES_NO, own) for name, own in parents.items()]
    return bf.Network(variables, {name: [EVEN] * 2 ** len(own) for name, own in parents.items()})


def test_what_never_changes_is_written_once():
    network = bf.Network(name="Umbrella").add("Rain[0]", YES_NO, EVEN)
    network = network.add("Umbrella[0]", YES_NO, [[0.9, 0.1], [0.2, 0.8]], parents=["Rain[0]"])
    network = network.add("Rain[1]", YES_NO, [[0.7, 0.3], [0.3, 0.7]], parents=["Rain[0]"])
    assert network.kinds == {"dense"}
    assert network.as_dynamic() == bf.load(UMBRELLA)
    assert network.as_dynamic().kinds == {"dense", "dynamic"}


def test_names_alone_make_no_network_dynamic():
    dynamic = bf.load(UMBRELLA)
    plain = dynamic.replace(dynamic=False)
    assert plain != dynamic
    assert [each.kind for each in bf.diff(plain, dynamic).differences] == ["dynamic"]
    assert pickle.loads(pickle.dumps(dynamic)) == dynamic
    with pytest.raises(bf.UnknownNameError):
        bf.query(plain, "Rain[2]")
    answer, notes = told(bf.query, plain, "Rain[2]", steps=3)
    assert answer["Rain[2]"]["yes"] == pytest.approx(0.5)
    assert "taken as dynamic" in notes


def test_only_a_pair_of_older_names_is_a_process():
    network = network_of({"Weight": [], "A0": ["Weight"], "At": ["A0"], "B10": []})
    dynamic, notes = told(network.as_dynamic)
    assert list(dynamic) == ["Weight", "B10", "A[0]", "A[1]"]
    assert "in time: A; outside time: Weight, B10" in notes
    with pytest.raises(bf.NetworkError, match="not dynamic"):
        network_of({"Weight": [], "Height": []}).unroll(3)


@pytest.mark.parametrize(
    ("parents", "message"),
    [
        ({"A[1]": [], "A[0]": ["A[1]"]}, "leads back in time"),
        ({"A[0]": [], "S": ["A[0]"]}, "S stands outside time"),
        ({"A[0]": [], "A": []}, "rename one of them"),
        ({"A[1]": [], "A[2]": []}, "no variable is in slice 0"),
        ({"A[0]": [], "A[99999999999]": []}, "no variable is in slice 1"),
    ],
)
def test_slices_that_cannot_repeat_are_refused(parents, message):
    with pytest.raises(bf.NetworkError, match=message):
        network_of(parents).as_dynamic()


def test_slices_must_agree():
    with pytest.raises(bf.NetworkError, match=r"no B\[1\]"):
        network_of({"A[0]": [], "B[0]": [], "A[1]": []}).replace(dynamic=True)
    with pytest.raises(bf.NetworkError, match="the same states"):
        network_of({"A[0]": []}).add("A[1]", ["no", "yes"], EVEN).as_dynamic()


@pytest.mark.parametrize("seed", range(8))
def test_unrolling_copies_the_last_slice(seed):
    network = random_dynamic(seed, discrete=2, continuous=2, slices=1 + seed % 4)
    for steps in (1, 2, 6):
        assert not bf.diff(network.unroll(steps), unrolled(network, steps), tolerance=0)


def test_an_equation_follows_its_parents_through_time():
    network = bf.Network().add("X[0]", (), bf.equation("1")).add("X[1]", (), bf.equation("1"))
    rule = bf.equation("X[2] = X[1] + `X[0]`")
    network = network.add("X[2]", (), rule, parents=["X[0]", "X[1]"]).as_dynamic()
    assert network.unroll(6)["X[5]"].parents == ("X[3]", "X[4]")
    assert bf.query(network, "X[9]")["X[9]"].mean == 55
    assert bf.sample(network, 1, steps=7)["X"].to_pylist() == [1, 1, 2, 3, 5, 8, 13]


def test_an_edit_of_a_process_is_made_in_every_slice():
    network = bf.load(UMBRELLA).rename({"Rain": "Storm"}).rename_states("Storm[1]", {"yes": "on"})
    network = network.add("Coat[0]", YES_NO, EVEN).add_arc("Storm", "Coat")
    network = network.add_arc("Coat[0]", "Coat[1]").split_state("Storm", "on", ["a", "b"])
    assert "dynamic" in network.kinds
    assert network["Storm[0]"].states == network["Storm[1]"].states == ("a", "b", "no")
    assert network["Coat[1]"].parents == ("Storm[1]", "Coat[0]")
    assert network.remove_arc("Storm", "Coat")["Coat[0]"].parents == ()


def test_edits_that_keep_the_joint_keep_it_at_every_step():
    network, seen = bf.load(UMBRELLA), {"Umbrella[3]": "yes", "Rain[5]": "no"}
    reversed_arc = network.reverse_arc("Rain", "Umbrella")
    assert_same(bf.query(reversed_arc, evidence=seen), bf.query(network, evidence=seen))
    seen = {"Rain[5]": "no"}
    assert_same(
        bf.query(network.remove("Umbrella"), evidence=seen), bf.query(network, evidence=seen)
    )
    with pytest.raises(bf.NetworkError, match="links the steps"):
        network.remove("Rain")
    with pytest.raises(bf.NetworkError, match="not within one step"):
        network.reverse_arc("Rain[0]", "Rain[1]")
    with pytest.raises(bf.NetworkError, match="back in time"):
        network.add_arc("Rain[1]", "Umbrella[0]")


def test_merging_a_processs_states_says_which_weights_it_took():
    network = bf.Network().add("A[0]", list("abc"), [0.8, 0.1, 0.1])
    rows = [[0.8, 0.1, 0.1], [0.1, 0.1, 0.8], [0.3, 0.6, 0.1]]
    network = network.add("A[1]", list("abc"), rows, parents=["A[0]"]).as_dynamic()
    assert "later steps may now" in told(network.merge_states, "A", ["a", "b"], "x")[1]
    merged, notes = told(network.merge_states, "A", ["a", "b"], "x", [1, 1])
    assert (merged.table("A[1]")[0].tolist(), notes) == (pytest.approx([0.55, 0.45]), "")


@pytest.mark.parametrize(
    ("name", "hint"), [("Rain", r"say which, as in Rain\[0\]"), ("Rain[5]", r"ends at Rain\[2\]")]
)
def test_an_unrolled_network_says_which_steps_it_has(name, hint):
    with pytest.raises(bf.UnknownNameError, match=hint):
        bf.query(bf.load(UMBRELLA).unroll(3), name)


@pytest.mark.parametrize("name", ["Rain[0]", "Rain[1]"])
def test_the_editor_deletes_a_process_from_every_slice(name):
    edited = EDITS["delete"](bf.load(UMBRELLA), {"name": name})
    assert list(edited) == ["Umbrella[0]", "Umbrella[1]"]


def test_a_static_variable_that_is_renamed_with_a_step_becomes_a_process():
    network = bf.load(UMBRELLA).add("Node", YES_NO, [0.25, 0.75]).rename({"Node": "Wind[0]"})
    assert bf.query(network, "Wind[4]")["Wind[4]"]["yes"] == 0.25
