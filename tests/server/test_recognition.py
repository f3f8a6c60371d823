"""Streams through the bundled model, on the synthetic examples."""

from dataclasses import replace

import numpy as np
import pytest

from tests.conftest import ROOT
from thinvoice import audio
from thinvoice.encoder import Encoder
from thinvoice_server.model import Model
from thinvoice_server.recognition import Stream, advance, recognise
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared.errors import InputError, ModelError
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Grammar, Request, Timeouts
from thinvoice_shared.results import Ending


def grammar(name):
    return Grammar((ROOT / f"examples/grammars/{name}.jsgf").read_text())


def speech(*names):
    parts = [audio.read(ROOT / f"examples/audio/{name}.flac")[0] for name in names]
    return np.concatenate([part for samples in parts for part in (samples, np.zeros(32000, np.float32))])


def encoded(samples, **options):
    encoder = Encoder(16000, **options)
    return encoder.feed(samples) + encoder.finish()


@pytest.fixture(scope="module")
def model():
    return Model.load()


@pytest.fixture(scope="module")
def finals(model):
    def run(what, samples, *, suppress_silence=True, **settings):
        request = Request(grammar=what, **settings)
        packets = encoded(samples, timeouts=request.timeouts, suppress_silence=suppress_silence)
        return recognise(model, compile_language(model, what), request, packets)

    return run


def drain(streams, budget):
    results = [[] for _ in streams]
    while any(stream.ready for stream in streams):
        for own, outcome in zip(results, advance(streams, budget), strict=True):
            own += outcome if isinstance(outcome, list) else [outcome]
    return results


def fed(model, language, packets, request=None, token=b""):
    stream = Stream(model, language, request or Request(), token)
    for packet in packets:
        stream.push(packet)
    stream.close()
    return stream


def test_dictation_gives_words_in_order_with_times(finals):
    (result,) = finals(None, speech("dictation"), max_alternatives=3)
    assert result.text.startswith("the old man walked down to the ")
    times = [time for word in result.alternatives[0].words for time in (word.start, word.end)]
    assert times == sorted(times)
    assert len({each.text for each in result.alternatives}) == len(result.alternatives)


def test_tags_return_as_slots(finals):
    (result,) = finals(grammar("home"), speech("home"))
    assert result.text == "turn on the kitchen light"
    assert "kitchen" in result.slots.values()
    assert result.alternatives[0].confidence > 0.5


@pytest.mark.parametrize("name", ["commands", "digits", "home"])
def test_speech_outside_the_grammar_is_a_no_match(finals, name):
    results = finals(grammar(name), speech("dictation"))
    assert results
    assert not any(result.matched for result in results)


def test_half_a_command_is_a_no_match_and_ends_as_incomplete(finals):
    phrases = Grammar("turn on the kitchen light and close the garage door\ngood night", "phrases")
    (result,) = finals(phrases, speech("home"))
    assert (result.matched, result.ending) == (False, Ending.INCOMPLETE)


def test_a_confident_command_just_behind_silence_is_returned(finals, monkeypatch):
    stop = speech("commands")[71_000:87_000]
    takes = [stop + np.random.default_rng(seed).normal(0, 0.24, len(stop)) for seed in range(60)]

    def heard():
        return [finals(grammar("commands"), take, suppress_silence=False) for take in takes]

    usual = heard()
    monkeypatch.setattr(Stream, "_matches_faintly", lambda self: False)
    rescued = [results[0] for results, without in zip(usual, heard(), strict=True) if results != without]
    assert "stop" in [result.text for result in rescued]
    assert all(result.alternatives[0].confidence >= 0.5 for result in rescued)


def test_words_as_people_write_them(finals):
    phrases = Grammar(
        "Go Zork 3\nTurn on the Kitchen light\nPM2.5 in the café", "phrases", {"Zork": ["L EH F T"]}
    )
    assert [each.text for each in finals(phrases, speech("rover", "home"))] == [
        "go zork 3",
        "turn on the kitchen light",
    ]


@pytest.mark.parametrize("suppress_silence", [True, False])
@pytest.mark.parametrize(
    ("name", "ending", "wait"), [("home", Ending.COMPLETE, 0.6), ("digits", Ending.INCOMPLETE, 1.5)]
)
def test_the_time_out_depends_on_whether_more_can_follow(finals, name, ending, wait, suppress_silence):
    timeouts = Timeouts(complete=0.6, incomplete=1.5)
    (result,) = finals(grammar(name), speech(name), timeouts=timeouts, suppress_silence=suppress_silence)
    assert result.ending is ending
    assert result.end - result.alternatives[0].words[-1].end == pytest.approx(wait, abs=0.05)


def test_no_input_fires_once_for_a_silence_of_any_length(model):
    request = Request(timeouts=Timeouts(no_input=2))
    language = compile_language(model, grammar("commands"))
    for counts in ([Packet(0, 2**32)], [Packet(0, 150), Packet(150, 50), Packet(200, 2**32)]):
        (result,) = recognise(model, language, request, counts)
        assert (result.ending, result.end) == (Ending.NO_INPUT, 2)


def test_the_maximum_ends_a_long_utterance(finals):
    results = finals(None, speech("dictation"), timeouts=Timeouts(maximum=1.5))
    assert results[0].ending is Ending.MAXIMUM
    assert results[0].text.startswith("the old man")
    assert results[-1].alternatives[0].words[-1].end > 3


@pytest.mark.parametrize("suppress_silence", [True, False])
def test_resuming_after_any_final_gives_the_same_rest(model, suppress_silence):
    language, request = compile_language(model, grammar("commands")), Request(articulation=True)
    packets = encoded(speech("commands", "commands"), suppress_silence=suppress_silence)
    results = recognise(model, language, request, packets)
    assert [result.text for result in results] == ["yes", "left", "stop"] * 2
    for done, result in enumerate(results, 1):
        replayed = [packet for packet in packets if packet.end > result.resume.frame]
        assert drain([fed(model, language, replayed, request, result.resume.token)], 512) == [results[done:]]
    other = replace(model, id="f" * 32)
    assert Stream(other, language, request, results[0].resume.token).resumed_cold


def test_batched_decoding_equals_solo_decoding_beside_a_bad_stream(model):
    jobs = [
        (compile_language(model, grammar(name)), encoded(speech(name)))
        for name in ("digits", "home", "commands")
    ]
    jobs.append((compile_language(model), encoded(speech("dictation"))))
    solo = [recognise(model, language, Request(), packets) for language, packets in jobs]
    for budget in (48, 200):
        bad = fed(model, jobs[0][0], [Packet(0, 3, b"\xff" * 400)])
        (error,), *batched = drain([bad, *(fed(model, *job) for job in jobs)], budget)
        assert batched == solo
        assert isinstance(error, InputError)


def test_partials_come_only_when_the_words_change(model):
    stream = fed(
        model,
        compile_language(model, grammar("digits")),
        encoded(speech("digits")),
        Request(interim_results=True),
    )
    *partials, final = drain([stream], 48)[0]
    texts = [each.text for each in partials]
    assert len(set(texts)) == len(texts) > 1
    assert final.is_final
    assert final.text == texts[-1] == "four one five nine two"


def test_bad_requests_are_named(model):
    language = compile_language(model, grammar("commands"))
    with pytest.raises(ModelError, match="standard, low, not 'direct'"):
        Stream(model, language, Request(profile="direct"))
    with pytest.raises(InputError, match="resume token"):
        Stream(model, language, Request(), b"nonsense")
    with pytest.raises(InputError, match="frame 10 is next"):
        fed(model, language, [Packet(0, 10), Packet(11, 10)])
