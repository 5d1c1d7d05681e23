"""Network files, pickles and checkpoints that release 1.0.0 wrote, by store.py, still open."""

import json
import pickle
import pkgutil
import shutil

import numpy as np
import pytest

import bnframe as bf
from bnframe import plugin, testing
from release_1_0 import samples
from release_1_0.samples import P_RAIN_AND_WET, P_RAIN_GIVEN_WET, P_WET, STORED, clinic, garden


def read_json(file_name):
    return json.loads((STORED / file_name).read_bytes())


PICKLES = pickle.loads((STORED / "objects.pickle").read_bytes())
REFERENCES = pickle.loads((STORED / "references.pickle").read_bytes())
VALUES = read_json("objects.values.json")
LOSSY_NETWORKS = read_json("lossy-networks.values.json")
NETWORK_FILES = [samples.network_file(format).name for format in samples.FORMATS]
NETWORK_FILES += sorted(path.name for path in STORED.glob("*-portable.*"))


def unpickled(name):
    return pickle.loads(PICKLES[name])


def assert_matches(thing, description):
    """Compare an object with what `described` in store.py recorded of it."""
    if isinstance(description, list):
        assert len(thing) == len(description)
        for item, expected in zip(thing, description):
            assert_matches(item, expected)
    elif isinstance(description, dict):
        for name, expected in description.get("attributes", {}).items():
            assert_matches(getattr(thing, name), expected)
        if "items" in description:
            assert_matches(list(thing.items()), description["items"])
        if "members" in description:
            assert sorted(thing) == description["members"]
        if "bytes" in description:
            assert thing.hex() == description["bytes"]
    elif isinstance(description, float):
        assert thing == pytest.approx(description, rel=1e-12)
    else:
        assert thing == description


@pytest.fixture(scope="module")
def fresh_results():
    return samples.results()


@pytest.mark.parametrize("file_name", NETWORK_FILES)
def test_a_network_file_opens_with_all_that_it_holds(file_name):
    network, original = bf.load(STORED / file_name), clinic()
    if file_name not in LOSSY_NETWORKS:
        assert network == original
        return
    assert_matches(network, LOSSY_NETWORKS[file_name])
    for name, original_name in zip(network, original, strict=True):
        assert network.table(name).tolist() == original.table(original_name).tolist()


@pytest.mark.parametrize("name", VALUES)
def test_a_pickle_opens_whole(name):
    thing = unpickled(name)
    assert_matches(thing, VALUES[name])
    assert_matches(pickle.loads(pickle.dumps(thing)), VALUES[name])
    assert repr(thing)
    # A field that a later release adds must have a value in an old object too.
    for field in getattr(thing, "__dataclass_fields__", ()):
        assert hasattr(thing, field), field


def test_pickles_open_as_the_classes_in_use(fresh_results):
    for module in (bf, plugin, testing):
        for name in PICKLES.keys() & module.__all__:
            public = getattr(module, name)
            if isinstance(public, type):  # `layout` is a function, whose result is stored
                assert type(unpickled(name)) is public
    for name, result in fresh_results.items():
        assert type(unpickled(name)) is type(result)
    assert isinstance(unpickled("interruption"), KeyboardInterrupt)


@pytest.mark.parametrize("path", REFERENCES)
def test_a_pickled_function_or_class_is_the_public_one(path):
    assert pickle.loads(REFERENCES[path]) is pkgutil.resolve_name(path)


def test_a_network_equals_a_new_one_and_answers():
    network = unpickled("Network")
    assert network == clinic()
    assert hash(network) == hash(clinic())
    answer = bf.prepare(network).query(samples.RISK, evidence={samples.AGE: 70})
    assert answer[samples.RISK]["low"] == pytest.approx(2 / 3 * 0.5 + 1 / 3 * 0.125)


def test_a_variable_equals_a_new_one_and_finds_intervals():
    age = unpickled("Variable")
    assert age == clinic()[samples.AGE]
    assert age.index(30) == 1


def test_a_table_is_an_array_that_makes_a_network():
    table = unpickled("table")
    assert table[1, 0].tolist() == [0.9, 0.1]
    assert table.sum(axis=-1) == pytest.approx(np.ones((2, 2)))
    assert garden().replace(tables={"Wet": table}) == garden()


def test_an_exact_answer_gives_posteriors():
    answer = unpickled("Answer")
    assert answer["Rain"]["yes"] == pytest.approx(P_RAIN_GIVEN_WET)
    assert answer["Wet"] == {"yes": 1, "no": 0}
    assert answer.log_evidence == pytest.approx(np.log(P_WET))
    assert answer.to_arrow()["variable"].to_pylist() == ["Rain", "Rain", "Wet", "Wet"]
    assert not answer.warnings
    with pytest.raises(bf.UnknownNameError):
        answer["Sprinkler"]


def test_a_joint_answer_gives_combinations():
    assert unpickled("joint answer").joint["yes", "yes"] == pytest.approx(P_RAIN_AND_WET)


def test_a_sampled_answer_gives_standard_errors():
    answer = unpickled("sampled answer")
    error = answer.standard_errors["Rain"]["yes"]
    assert answer["Rain"]["yes"] == pytest.approx(P_RAIN_GIVEN_WET, abs=4 * error)
    assert "standard_error" in answer.to_arrow().column_names


def test_results_keep_their_meaning():
    assert unpickled("Explanation").probability == pytest.approx(0.8 * 0.4 * 0.9 / P_WET)
    assert unpickled("Account").posterior["yes"] == pytest.approx(P_RAIN_GIVEN_WET)
    assert unpickled("Sensitivity").flip.threshold == pytest.approx(0.39 / (0.39 + 0.819))
    assert unpickled("Diff")
    assert not unpickled("Independence")
    assert unpickled("Report").passed
    for name in ("Learnt", "interruption"):
        assert list(bf.query(unpickled(name).network)) == ["Rain", "Sprinkler", "Wet"]


def test_the_objects_of_plugins_work():
    assert unpickled("Model").ancestors([1]) == [0, 1]
    assert unpickled("Query").variables == [0, 2, 1]
    assert unpickled("Preparation").typical.top == 3
    assert unpickled("Source").json() == {"A": 1}
    counts = unpickled("ExpectedCounts")
    assert (counts + counts).log_likelihood == -6
    pattern = unpickled("Pattern")
    pattern.orient(0, 3)
    pattern.propagate()
    assert pattern.parents[3] == {0}


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")  # from a later scikit-learn
def test_a_classifier_predicts():
    pytest.importorskip("sklearn")
    classifier = pickle.loads((STORED / "classifier.pickle").read_bytes())
    rows = samples.FEATURES[::13]
    assert classifier.predict(rows).tolist() == ["small", "small", "large", "large"]
    expected = np.array(read_json("classifier.values.json")["posteriors"])
    assert classifier.predict_proba(rows) == pytest.approx(expected)

    parameters = classifier.get_params()
    assert (parameters["options"], parameters["random_state"]) == ({"smoothing": 2}, 5)
    classifier.fit(samples.FEATURES, samples.CLASSES)
    assert classifier.predict(rows).tolist() == ["small", "small", "large", "large"]


def resume(name, folder, **limits):
    """Learn from a copy of a checkpoint, since learning writes to it."""
    checkpoint = shutil.copy(STORED / f"{name}.checkpoint", folder)
    arguments = samples.checkpointed_runs()[name]
    return bf.learn(samples.ROWS_WITH_GAPS, checkpoint=checkpoint, **arguments, **limits)


@pytest.mark.filterwarnings("ignore::bnframe.BnframeWarning")  # that time ran out
@pytest.mark.parametrize("name", ["em", "gradient", "em-annotated"])
def test_a_climb_goes_on_from_its_checkpoint(name, tmp_path):
    saved = read_json(f"{name}.checkpoint")["state"]["current"]["trace"]
    arguments = samples.checkpointed_runs()[name]

    # With no time, a run that ignored the checkpoint would not get as far as the saved one.
    unaided = bf.learn(samples.ROWS_WITH_GAPS, time_limit=0, **arguments)
    resumed = resume(name, tmp_path, time_limit=0)
    assert len(unaided.trace) < len(saved) <= len(resumed.trace)

    finished = resume(name, tmp_path)
    uninterrupted = bf.learn(samples.ROWS_WITH_GAPS, **arguments)
    assert finished.converged
    assert finished.log_likelihood == pytest.approx(uninterrupted.log_likelihood, abs=0.01)


@pytest.mark.filterwarnings("ignore::bnframe.BnframeWarning")  # that time ran out
def test_a_search_goes_on_from_its_checkpoint(tmp_path):
    saved = read_json("structural-em.checkpoint")["state"]["parents"]
    arguments = samples.checkpointed_runs()["structural-em"]

    unaided = bf.learn(samples.ROWS_WITH_GAPS, time_limit=0, **arguments)
    resumed = resume("structural-em", tmp_path, time_limit=0)
    assert [list(own) for own in unaided.network.model.parents] != saved
    assert [list(own) for own in resumed.network.model.parents] == saved

    finished = resume("structural-em", tmp_path)
    assert finished.converged
    assert finished.score >= resumed.score - 0.01
