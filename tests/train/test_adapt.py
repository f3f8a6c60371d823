"""`thinvoice adapt`, and the gradients behind it."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.special import softmax

from tests.bench.adaptation import adapt
from tests.corpora import data_path
from tests.toy_models import toy_model
from thinvoice.cli import main
from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.network import Block, Layer, Network
from thinvoice_server.acoustics.quantiser import Quantiser
from thinvoice_server.model import BUNDLED, Model
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared.errors import ModelError
from thinvoice_train import evaluation
from thinvoice_train.acoustics.btbn import Btbns
from thinvoice_train.adaptation.gradients import LevelSlopes, Trace
from thinvoice_train.adaptation.tuning import Adaptation
from thinvoice_train.alignment.features import features
from thinvoice_train.corpora import Utterance, read_corpus, refuse
from thinvoice_train.language.build import NOTICE_FILE
from thinvoice_train.network.sequence import to_gradient
from thinvoice_train.network.tilt import SHARPNESS


def run(*arguments):
    return CliRunner().invoke(main, ["adapt", *map(str, arguments)], catch_exceptions=False)


def test_slopes_predict_what_a_changed_bias_does_to_the_outputs():
    random = np.random.default_rng(0)

    def layer(units, taps, width, stride=1, rectified=False):
        return Layer.rounded(
            random.normal(0, 0.3, (units, taps, width)), np.zeros(units), stride, rectified=rectified
        )

    first = layer(6, 4, 3, 2, rectified=True)
    rest = Block((layer(8, 3, 6, rectified=True), layer(6, 2, 8)), bypass=2), Block((layer(4, 1, 6),))
    statics, weights = random.integers(-3000, 3000, (201, 3), np.int16), random.random((201, 2))

    def network(nudge):
        nudged = replace(first, bias=first.bias + np.rint(nudge * 2**24 / first.scale).astype(np.int32))
        return Network(3, (Block((nudged,)), *rest), left_context=5, steps_per_output=2)

    trace = Trace(network(0), statics)
    assert np.array_equal(trace.observations, network(0)(statics))
    *_, (_, slopes) = trace.backward(weights)
    changes = [network(x)(statics).astype(int) - network(-x)(statics) for x in 40 * np.eye(6)]
    assert slopes.sum(axis=0) == pytest.approx([(x * weights).sum() / 80 for x in changes], rel=0.05, abs=1)


def test_level_slopes_are_differences_of_costs_where_nothing_has_parents():
    random = np.random.default_rng(0)
    observations = (random.normal(size=(600, 4)) @ random.normal(0, 100, (4, 4))).astype(np.int16)
    quantiser = Quantiser(np.tile(np.float32([0.5, 1.5, 2.5]), (4, 1)))
    levels = Quantiser.fit(observations, 4)(observations)[:, :4].astype(np.int16)
    mixtures, amounts = (
        Btbns(quantiser, order=0).fit([[levels[:300]], [levels[300:]]]),
        random.uniform(0.1, 1, (600, 2)),
    )
    for slopes, shift in zip(
        LevelSlopes(mixtures)(levels, amounts).T, np.eye(4, dtype=np.int16), strict=True
    ):
        up, down = (levels + shift).clip(0, 3), (levels - shift).clip(0, 3)
        rise = np.subtract(*(mixtures.costs(x, np.arange(2, dtype=np.int32)) for x in (up, down)))
        assert slopes == pytest.approx((rise * amounts).sum(axis=1) / (up - down).sum(axis=1), abs=1e-3)


def test_a_model_without_a_network_is_refused():
    with pytest.raises(ModelError, match="no network"):
        Adaptation(toy_model(0))


def test_the_copy_fits_the_speech_better(examples, tmp_path):
    rows = [
        "path,sentence",
        f"{examples}/audio/dictation.flac,The old man walked down to the river in the morning.",
        f"{examples}/audio/digits.flac,four one five nine two",
        f"{examples}/audio/rover.flac,she sews shoes six inches",
        "absent.wav,stop",
    ]
    (listing := tmp_path / "mine.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    done = run(listing, "--out", tmp_path / "mine")
    assert done.exit_code == 0 and "in 2 utterances" in done.stdout
    assert "absent" in done.stderr and "does not sound like" in done.stderr
    assert (tmp_path / "mine" / NOTICE_FILE).read_bytes() == (BUNDLED / "en" / NOTICE_FILE).read_bytes()

    base, adapted = Model.load(), Model.load(tmp_path / "mine")
    heard = Utterance("digits", "digits", None, examples / "audio/digits.flac")
    ((_, statics),) = features([heard], base.codec("standard"), refuse)
    (reference := Adaptation(base)).hear(["four", "one", "five", "nine", "two"], statics)
    [(_, labels)], bigram = reference._heard, reference._bigram

    def mutual_information(model):
        scores = model.costs(model.network(statics)) / np.float32(-SHARPNESS * COST_PER_NAT)
        return to_gradient(bigram, labels[None], softmax(scores + np.log(bigram.prior), axis=1)[None], 0.0)

    assert adapted.id != base.id and mutual_information(adapted) > mutual_information(base)
    assert "not empty" in run(listing, "--out", tmp_path / "mine").stderr


def test_without_usable_speech_there_is_no_model(tmp_path):
    (listing := tmp_path / "mine.csv").write_text("path,sentence\nabsent.wav,stop\n")
    done = run(listing, "--out", tmp_path / "mine")
    assert done.exit_code == 1 and "no utterance" in done.stderr
    assert not any((tmp_path / "mine").iterdir())


@pytest.mark.slow
def test_real_speakers_get_fewer_errors():
    model, corpus = Model.load(), read_corpus(data_path("corpora/read-dev"))
    language, before, after = compile_language(model), [], []
    for speaker in {each.speaker for each in corpus}:
        own = [each for each in corpus if each.speaker == speaker]
        tested = evaluation.encode(own[1::2], model.codec("standard"))
        before += evaluation.decode(tested, model, language)
        after += evaluation.decode(tested, adapt(model, own[::2]), language)
    assert evaluation.score(after).word_errors.count < evaluation.score(before).word_errors.count
