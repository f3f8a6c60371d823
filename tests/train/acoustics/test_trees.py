import numpy as np
import pytest
from scipy.stats import norm

from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_server.acoustics.hmm import SILENCE
from thinvoice_shared.pronunciations import ARPABET
from thinvoice_train import phonetics
from thinvoice_train.acoustics import trees

UNITS = (SILENCE, *sorted(set(ARPABET.values())))
CLASSES = phonetics.natural_classes(UNITS)
QUESTIONS = trees.ask_about(CLASSES, UNITS)


def moments(x):
    return np.concatenate(([len(x)], x.sum(axis=0), (x**2).sum(axis=0)))


def planted_root(mean_of, unseen=()):
    random = np.random.default_rng(0)
    seen = [index for index, unit in enumerate(UNITS) if unit not in unseen]
    contexts = np.array([(left, right) for left in seen for right in seen])
    samples = (random.normal(mean_of(UNITS[left], UNITS[right]), 1, (20, 2)) for left, right in contexts)
    return trees.Node(contexts, np.array([moments(x) for x in samples]))


def test_the_closed_form_is_the_likelihood_of_the_pooled_frames():
    x = np.random.default_rng(0).normal(1, 2, (50, 3))
    assert trees.log_likelihood(moments(x)) == pytest.approx(norm(x.mean(0), x.std(0)).logpdf(x).sum())


def test_a_tree_finds_a_planted_class_and_places_an_unseen_phone():
    root = planted_root(lambda left, right: 3 * (left in CLASSES["nasal"]), unseen=["NG"])
    assert trees.tie([root], QUESTIONS, trees.Thresholds(gain=50))[0].max() == 1
    assert root.describe()["question"] == "left: nasal"
    states = root.states(len(UNITS))
    assert states[UNITS.index("NG"), 5] == states[UNITS.index("M"), 9] != states[UNITS.index("T"), 5]


def test_leaves_that_sound_alike_merge():
    root = planted_root(lambda left, right: 3 * (left in CLASSES["vowel"] or right in CLASSES["stop"]))
    assert trees.tie([root], QUESTIONS, trees.Thresholds(gain=50))[0].max() == 1
    assert len(list(root.leaves())) == 3


def test_no_leaf_falls_below_the_occupancy_threshold():
    root = planted_root(lambda left, right: UNITS.index(left))
    (table,) = trees.tie([root], QUESTIONS, trees.Thresholds(gain=50, occupancy=3000))
    assert table.max() >= 3
    assert np.bincount(table[tuple(root.contexts.T)], root.statistics[:, 0]).min() >= 3000


def test_other_phone_sets_get_classes_from_their_sound():
    random = np.random.default_rng(0)
    statistics = np.array([moments(random.normal(mean, 1, (200, 2))) for mean in (0, 9, 0.5, 9.5, 30)])
    assert {"a c", "b d"} <= trees.acoustic_classes("abcde", statistics).keys()


def test_the_phone_table_uses_every_value_and_gives_about_200_questions():
    values = phonetics.feature_values(UNITS)
    assert [len(set(column)) for column in values.T] == [len(each) for each in FEATURES.values()]
    assert 150 <= len(QUESTIONS) <= 300
