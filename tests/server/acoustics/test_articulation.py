import itertools
import tracemalloc

import numpy as np
import pytest

from thinvoice_server.acoustics.articulation import WORST_MISFIT, Articulation
from thinvoice_server.acoustics.dbn import DEAREST, Dbn
from thinvoice_server.acoustics.evidence import FIRST_VALUE, LOGIT_UNIT, VALUES, Product
from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_shared.errors import ModelError
from thinvoice_shared.results import Gesture
from thinvoice_train.phonetics import feature_values

PHONES = ("<sil>", "S", "IY", "M")
STEP = 2


def dbn_with(transitions):
    return Dbn(np.zeros((6, 6), bool), feature_values(PHONES).astype(np.uint8), transitions.astype(np.int16))


@pytest.fixture
def articulation():
    dbn = dbn_with(np.where(np.eye(len(PHONES)), 2, 60))
    return Articulation(dbn, Product.plain(dbn.values), None, np.array([0, 1, 1, 2, 3], np.int32))


def logits(phones, nats=5):
    outputs = np.zeros((len(phones), VALUES), np.int16)
    np.put_along_axis(outputs, feature_values(phones) + FIRST_VALUE[:-1], nats * LOGIT_UNIT, axis=1)
    return outputs


def noise(steps):
    return np.random.default_rng(0).normal(0, LOGIT_UNIT, (steps, VALUES)).astype(np.int16)


@pytest.mark.parametrize("dearest", [100, DEAREST])
@pytest.mark.parametrize("seed", range(10))
def test_viterbi_equals_brute_force(seed, dearest):
    random = np.random.default_rng(seed)
    dbn = dbn_with(random.integers(0, dearest + 1, (4, 4)))
    evidence = random.integers(0, dearest + 1, (6, 4)).astype(np.int16)

    def cost(path):
        return dbn.transitions[[0, *path[:-1]], path].sum() + evidence[range(6), path].sum()

    least = min(map(cost, itertools.product(range(4), repeat=6)))
    assert cost(dbn.viterbi(evidence)) == least
    assert dbn.advance(dbn.start, evidence)[1].sum() == least


def test_the_product_sums_six_costs():
    random = np.random.default_rng(0)
    columns = Product.plain(feature_values(PHONES).astype(np.uint8)).columns
    costs, offsets = random.integers(0, 900, (9, VALUES), np.int16), random.integers(-50, 50, 4, np.int32)
    sums = costs[:, columns].sum(axis=2) // 4 + offsets
    assert (Product(columns, offsets, 64)(costs) == sums - sums.min(axis=1, keepdims=True)).all()


def test_tracks_name_the_values_and_fill_gaps_with_silence(articulation):
    tracker = articulation.tracker(STEP)
    tracker.feed(100, logits(["S", "S", "IY", "IY"]))
    tracker.feed(121, logits(["M", "M"]))
    tracks = tracker.tracks(130)
    assert list(tracks) == list(FEATURES)
    assert [(each.start_frame, each.value) for each in tracks["manner"]] == [
        (100, "fricative"), (104, "vowel"), (108, "silence"), (121, "nasal"), (125, "silence"),
    ]  # fmt: skip
    assert tracks["static"][0] == Gesture(100, 108, "static")
    assert tracks["static"][-1].end_frame == 130


def test_nothing_fed_gives_empty_tracks(articulation):
    assert articulation.tracker(STEP).tracks(50) == dict.fromkeys(FEATURES, ())


def test_the_right_gestures_fit_and_others_do_not(articulation):
    misfits = articulation.tracker(STEP).feed(0, logits(["S"] * 5))
    assert misfits.dtype == np.int32
    assert (misfits[:, 1] <= 0).all()
    assert (misfits[1:, [0, 2, 3]] == WORST_MISFIT).all()


@pytest.mark.parametrize("chunk", [1, 24, 300])
def test_chunks_change_nothing(articulation, chunk):
    observations, whole, parts = noise(1000), articulation.tracker(STEP), articulation.tracker(STEP)
    misfits = [parts.feed(7 + STEP * at, observations[at : at + chunk]) for at in range(0, 1000, chunk)]
    assert (np.concatenate(misfits) == whole.feed(7, observations)).all()
    assert parts.tracks(2007) == whole.tracks(2007)
    assert len(whole.tracks(2007)["manner"]) > 50


@pytest.mark.parametrize("until", [600, 601, 602, 611, 640])
def test_steps_after_the_end_change_nothing(articulation, until):
    observations, further, exact = noise(330), articulation.tracker(STEP), articulation.tracker(STEP)
    further.feed(0, observations[:300])
    further.feed(600, observations[300:])
    exact.feed(0, observations[: -(-until // STEP)])
    assert further.tracks(until) == exact.tracks(until)


def test_ten_minutes_take_little_memory(articulation):
    tracker, observations = articulation.tracker(STEP), noise(24)
    for call in range(1300):
        if call == 50:
            tracemalloc.start()
        tracker.feed(call * 24 * STEP, observations)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 120_000


def test_tensors_round_trip(articulation):
    loaded = Articulation.from_tensors(articulation.tensors(), states=5, dimensions=VALUES)
    assert (loaded.tracker(STEP).feed(0, noise(9)) == articulation.tracker(STEP).feed(0, noise(9))).all()


@pytest.mark.parametrize("name", ["values", "transitions", "offsets", "weight", "gestures"])
@pytest.mark.parametrize(
    "damage", [lambda x: x[:-1], lambda x: np.full_like(x, np.iinfo(x.dtype).max), np.float32]
)
def test_damage_is_refused(articulation, name, damage):
    tensors = articulation.tensors()
    with pytest.raises(ModelError):
        Articulation.from_tensors(tensors | {name: damage(tensors[name])}, states=5, dimensions=VALUES)


def test_observations_too_short_for_the_logits_are_refused(articulation):
    with pytest.raises(ModelError, match="does not fit"):
        Articulation.from_tensors(articulation.tensors(), states=5, dimensions=13)
