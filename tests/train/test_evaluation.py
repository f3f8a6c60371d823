import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from scipy import stats

from thinvoice import Encoder, Grammar, Packet, Request
from thinvoice_server.model import Model
from thinvoice_server.recognition import recognise
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared.codec import PROFILES
from thinvoice_train.cli.evaluate import evaluate
from thinvoice_train.corpora import Utterance
from thinvoice_train.evaluation import Conditions, Decoded, Encoded, decode, encode, payload_rate, score
from thinvoice_train.evaluation.scoring import bootstrap
from thinvoice_train.noise import FixedNoise


def outcome(said, heard, speaker="s", slots=None, heard_slots=()):
    words = None if said is None else tuple(said.split())
    utterance = Utterance(f"{said} {heard}", speaker, words, Path(), slots=slots and tuple(slots.items()))
    return Decoded(utterance, tuple(heard.split()), dict(heard_slots))


def test_a_worked_example_in_which_a_no_match_is_an_error():
    scores = score(
        [
            outcome("a b c", "a b c"),
            outcome("a b c", "a x c d"),
            outcome("b e", ""),
            outcome("", "f"),
            outcome("", ""),
        ]
    )
    assert (scores.word_errors.count, scores.word_errors.total) == (5, 8)
    assert (scores.sentence_errors.percent, scores.accepted.percent, scores.slot_errors) == (60, 60, None)
    assert set(scores.edits) == {("b", "x"), ("", "d"), ("b", ""), ("e", ""), ("", "f")}


@pytest.mark.parametrize(
    ("heard", "slots", "wrong"),
    [
        ("a large tea", {"size": "large"}, 0),
        ("a small tea", {"size": "small"}, 1),
        ("a tea", {}, 1),
        ("a large iced tea", {"size": "large", "ice": "iced"}, 1),
        ("", {}, 1),
    ],
)
def test_any_slot_wrong(heard, slots, wrong):
    scores = score([outcome(None, heard, slots={"size": "Large"}, heard_slots=slots)])
    assert (scores.slot_errors.count, scores.word_errors) == (wrong, None)


@pytest.mark.parametrize("errors", [0, 80, 400])
def test_intervals_of_independent_items_agree_with_the_binomial(errors):
    rate = bootstrap([1] * errors + [0] * (400 - errors), [1] * 400, list(map(str, range(400))))
    expected = stats.binomtest(errors, 400).proportion_ci()
    assert (rate.low, rate.high) == pytest.approx((100 * expected.low, 100 * expected.high), abs=0.6)


def test_errors_that_go_with_the_speaker_widen_the_interval():
    def width(speaker_of):
        rate = score([outcome("a", "b" if n < 40 else "a", speaker_of(n)) for n in range(200)]).word_errors
        return rate.high - rate.low

    assert width(lambda n: str(n // 20)) > 3 * width(str)


def test_payload_rate_counts_only_the_frames_that_were_sent():
    packets = (Packet(0, 300), Packet(300, 40, bytes(50)), Packet(340, 10, bytes(20)))
    assert payload_rate([Encoded(None, packets, 3.5, 0)]) == 8 * 70 / 0.5


def test_a_limit_spreads_over_the_corpus_and_leaves_each_utterance_its_noise(tmp_path):
    for name, seconds in [("speech", 1), ("noise", 9)]:
        soundfile.write(
            tmp_path / f"{name}.wav", np.random.default_rng(seconds).normal(0, 0.1, seconds * 8000), 8000
        )
    corpus = [Utterance(str(n), "s", (), tmp_path / "speech.wav") for n in range(6)]

    def packets(limit):
        conditions = Conditions(FixedNoise((tmp_path / "noise.wav",), snr=0), limit=limit)
        return [each.packets for each in encode(corpus, PROFILES["low"], conditions, suppress_silence=False)]

    assert packets(3) == packets(None)[::2] and len(set(packets(3))) == 3


def test_gain_and_rate(tmp_path):
    soundfile.write(tmp_path / "a.wav", 0.5 * np.sin(np.arange(16000) / 10), 16000)
    [(_, samples, rate)] = Conditions(gain=-20, rate=8000).load(
        {Utterance("a", "s", (), tmp_path / "a.wav"): 0}
    )
    assert (len(samples), rate) == (8000, 8000)
    assert samples[100:-100].max() == pytest.approx(0.05, rel=0.01)


def test_batches_on_threads_give_what_each_stream_gives_alone(examples):
    model = Model.load()
    language = compile_language(model, Grammar((examples / "grammars/digits.jsgf").read_text()))
    samples, rate = soundfile.read(examples / "audio/digits.flac", dtype="float32")
    corpus = [Utterance(str(n), "s", (), examples / "audio/digits.flac", n / 20) for n in range(20)]
    with ThreadPoolExecutor(2) as threads:
        decoded = decode(
            encode(corpus, model.codec("standard"), executor=threads), model, language, executor=threads
        )
    for each in decoded:
        encoder = Encoder(rate)
        packets = encoder.feed(samples[round(each.utterance.start * rate) :]) + encoder.finish()
        assert list(each.finals) == recognise(model, language, Request(), packets)
    assert decoded[0].words


@pytest.fixture
def run(examples, tmp_path):
    """Evaluates a table of rows with the grammar of digits."""

    def run(rows, *options):
        (tmp_path / "list.csv").write_text("\n".join(["path,text", *rows]))
        arguments = [tmp_path / "list.csv", "--grammar", examples / "grammars/digits.jsgf", *options]
        return CliRunner().invoke(evaluate, list(map(str, arguments)), catch_exceptions=False)

    return run


def test_the_command_scores_what_it_can_and_names_the_rest(run, examples, tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(8000), 8000)
    rows = [
        f"{examples}/audio/digits.flac,Four one five nine two.",
        "silent.wav,nine",
        "absent.wav,one",
        "untold.wav,",
    ]
    result = run(rows, "--json", "--mistakes")
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["bad_items"]) == (1, 2)
    assert "absent.wav" in result.stderr and "untold.wav: has no transcript" in result.stderr
    assert (summary["sentence_errors"]["count"], summary["accepted"]["percent"]) == (1, 50)
    assert summary["confusions"] == [{"said": "nine", "heard": "", "count": 1}]
    assert [each["id"] for each in summary["mistakes"]] == ["silent.wav"]
    assert 300 < summary["payload_bits_per_second"] < 2000

    result = run(rows[:2])
    assert result.exit_code == 0 and "1 × nine → (nothing)" in result.stdout


def test_noise_needs_its_level(run, tmp_path):
    assert "--noise and --snr together" in run([], "--noise", tmp_path).stderr
