"""The two standard front ends against the output of ETSI's own programs, stage by stage."""

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from tests.corpora import data_path
from thinvoice.frontend import waveform
from thinvoice.frontend.activity import ActivityMeasures
from thinvoice.frontend.advanced import AdvancedAnalyser, power_cepstra
from thinvoice.frontend.basic import BasicAnalyser
from thinvoice.frontend.framing import Framer
from thinvoice.frontend.offset import OffsetFilter
from thinvoice.frontend.wiener import FirstStage, SecondStage

NARROWBAND = ["clean_a", "clean_b", "noisy_c"]


def recording(name):
    samples, rate = soundfile.read(data_path(f"etsi/vectors/{name}.wav"), dtype="int16")
    return samples.astype(float), rate


def vector(name, output):
    return np.load(data_path(f"etsi/vectors/{name}.{output}.npy"))


@pytest.mark.parametrize("name", [*NARROWBAND, "clean_a_16k"])
def test_basic(name):
    samples, rate = recording(name)
    assert_allclose(BasicAnalyser(rate).feed(samples).values, vector(name, "basic"), atol=2e-3)


@pytest.mark.parametrize("name", NARROWBAND)
def test_each_stage_of_the_advanced(name):
    first = FirstStage().feed(recording(name)[0])
    assert_allclose(first.samples, vector(name, "afe_stage1"), atol=0.05)
    assert_array_equal(ActivityMeasures().feed(first)[4:], vector(name, "afe_vad")[:, 1:])

    denoised = OffsetFilter(1 - 1 / 1024, 80).feed(SecondStage().feed(first))
    assert_allclose(denoised, vector(name, "afe_denoised"), atol=0.05)

    frames = Framer(201, 80, history=1).feed(denoised).copy()
    assert_allclose(power_cepstra(frames), vector(name, "afe_noswp_noeq"), atol=0.02)
    frames[:, 1:] = waveform.process(frames[:, 1:])
    assert_allclose(power_cepstra(frames), vector(name, "afe_noeq"), atol=0.02)


@pytest.mark.parametrize("chunk", [37, 80, 100_000])
@pytest.mark.parametrize("name", NARROWBAND)
def test_advanced(name, chunk):
    samples, analyser = recording(name)[0], AdvancedAnalyser()
    parts = [analyser.feed(samples[start : start + chunk]) for start in range(0, len(samples), chunk)]
    parts.append(analyser.finish())
    assert_allclose(np.concatenate([part.values for part in parts]), vector(name, "afe"), atol=0.02)
    assert_array_equal(np.concatenate([part.speech for part in parts]), vector(name, "afe_vad")[:, 0])
