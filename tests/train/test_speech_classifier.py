import numpy as np
import pytest

from thinvoice import speech_classifier
from thinvoice.speech_classifier import CUE_SCALE, log_odds

fitting = pytest.importorskip("thinvoice_train.speech_classifier", reason="fitting needs PyTorch")
pytestmark = pytest.mark.slow


def test_the_client_computes_the_odds_that_were_fitted(monkeypatch):
    random = np.random.default_rng(0)
    cues = random.standard_normal((10_000, 2)).astype(np.float32)
    odds = 2 * np.abs(cues[:, 0]) - 2 + cues[:, 1]
    layers = fitting.fit(cues, random.logistic(size=len(odds)) < odds)
    arrays = [(np.array(each["weights"]), np.array(each["biases"])) for each in layers]
    monkeypatch.setattr(speech_classifier, "_layers", lambda: arrays)
    assert np.abs(log_odds(np.rint(cues * CUE_SCALE)) - odds).mean() < 0.25


def test_only_the_loud_part_of_an_utterance_is_labelled_speech():
    levels = np.repeat([0.001, 0.3, 0.003], 8000)
    flags = fitting.audible(levels * np.random.default_rng(0).standard_normal(len(levels)))
    assert flags[50:100].all() and not flags[:48].any() and not flags[102:].any()
