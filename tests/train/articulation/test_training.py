import numpy as np
import pytest

from thinvoice_server.acoustics.articulation import Articulation
from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.evidence import FIRST_VALUE, LOGIT_UNIT, VALUES, WHOLE_WEIGHT, Product
from thinvoice_train.articulation import train_articulation
from thinvoice_train.articulation.observation import calibrate
from thinvoice_train.articulation.structures import MANNER, MANUAL, PLACE
from thinvoice_train.articulation.transitions import estimate_dbn, joint_states
from thinvoice_train.phonetics import feature_values
from thinvoice_train.recipes.triphones import phone_hmms

HMMS = phone_hmms(["AA", "IY", "UW", "EY", "S", "Z", "M", "T", "K", "F", "OY"])
VALUES_OF_UNIT = feature_values(HMMS.units)


def random_units(seed, phones=2000):
    """The last unit is never said."""
    random = np.random.default_rng(seed)
    return np.repeat(random.integers(len(HMMS.units) - 1, size=phones), random.integers(2, 7, phones))


LABELS = VALUES_OF_UNIT[random_units(0)]


def probabilities(dbn):
    return np.exp(-dbn.transitions / COST_PER_NAT)


def test_edges_leave_fewer_states_but_every_phone():
    dbns = [estimate_dbn(LABELS, MANUAL[:count]) for count in (0, 1, 5, 10)]
    assert [dbn.states for dbn in dbns] == sorted({dbn.states for dbn in dbns}, reverse=True)
    for dbn in dbns:
        assert (joint_states(dbn, LABELS) >= 0).all()
        assert not dbn.values[0].any()
        assert dbn.values[1:].all(), "silence is synchronised"
        assert probabilities(dbn).sum(axis=1) == pytest.approx(1, abs=0.04)


def test_a_transition_is_the_product_of_its_tables():
    dbn = estimate_dbn(LABELS, [(PLACE, MANNER)])
    before, after = feature_values(["S", "AA"])
    last, now = LABELS[:-1], LABELS[1:]
    speaking = now[:, 0] > 0
    expected = speaking[last[:, 0] > 0].mean()
    for feature in range(6):
        given = speaking & (last[:, feature] == before[feature])
        if feature == PLACE:
            given &= now[:, MANNER] == after[MANNER]
        expected *= (now[given, feature] == after[feature]).mean()
    source, target = joint_states(dbn, np.array([before, after]))
    assert probabilities(dbn)[source, target] == pytest.approx(expected, rel=0.05)


def test_calibration_undoes_counting_the_same_evidence_six_times():
    random = np.random.default_rng(0)
    states = random.choice(3, 20_000, p=[0.7, 0.2, 0.1])
    costs = COST_PER_NAT * (random.normal(states)[:, None] - np.arange(3)) ** 2 / 2
    six_times = Product(np.repeat(np.arange(3, dtype=np.int32), 6).reshape(3, 6), np.zeros(3, np.int32))
    fitted = calibrate(six_times, costs.round().astype(np.int16), states)
    assert fitted.weight / WHOLE_WEIGHT == pytest.approx(1 / 6, rel=0.06)
    assert np.ptp(fitted.offsets) <= 2


@pytest.mark.parametrize("logits", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_trained_network_follows_new_speech(logits):
    def observe(units, seed):
        outputs = np.random.default_rng(seed).normal(0, 2, (len(units), VALUES))
        outputs[np.arange(len(units))[:, None], VALUES_OF_UNIT[units] + FIRST_VALUE[:-1]] += 3
        return (LOGIT_UNIT * outputs).astype(np.int16)

    units, new = random_units(1, 1000), random_units(2, 200)
    trained = train_articulation([(observe(units, 1), 3 * units + 1)], HMMS, logits=logits)
    loaded = Articulation.from_tensors(trained.tensors(), HMMS.states, VALUES)
    assert (loaded.dbn.values[loaded.gesture_of_state[::3]] == VALUES_OF_UNIT).all()
    evidence, truth = loaded.evidence(observe(new, 2)), loaded.gesture_of_state[3 * new]
    step_by_step = (evidence.argmin(axis=1) == truth).mean()
    assert (loaded.dbn.viterbi(evidence) == truth).mean() > step_by_step > 0.6
