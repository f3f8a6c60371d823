"""`thinvoice align` with the default model, on the synthetic examples."""

import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from praatio.textgrid import openTextgrid

from tests.bench.alignment import read_ctm, start_errors
from tests.corpora import data_path
from thinvoice.cli import main
from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_server.model import Model

DIGITS = "four one five nine two"
WRONG = "six sheep push huge fish cakes up steep steps"


def align(*arguments):
    return CliRunner().invoke(main, ["align", *map(str, arguments)], catch_exceptions=False)


def tiers(path):
    return {tier.name: tier.entries for tier in openTextgrid(str(path), includeEmptyIntervals=False).tiers}


def test_phones_spell_and_fill_their_words_and_both_formats_agree(examples, tmp_path):
    done = align(examples / "audio/home.flac", "--text", "Turn on the kitchen light.", "--out", tmp_path)
    assert (done.exit_code, done.stderr) == (0, "")
    grid = tiers(tmp_path / "home.TextGrid")
    assert list(grid) == ["words", "phones", *FEATURES]
    assert [word.label for word in grid["words"]] == ["turn", "on", "the", "kitchen", "light"]
    pronouncer = Model.load().pronouncer
    for word in grid["words"]:
        starts, ends, phones = zip(
            *(x for x in grid["phones"] if word.start <= x.start < word.end), strict=True
        )
        assert phones in pronouncer(word.label)
        assert (*starts, word.end) == (word.start, *ends)
    for name, intervals in grid.items():
        rows = read_ctm(tmp_path / f"{name}.ctm")["home"]
        assert [(start, round(end, 2), label) for start, end, label in rows] == [tuple(x) for x in intervals]


def test_words_are_found_where_they_were_put_in_a_long_recording(examples, tmp_path):
    samples, rate = soundfile.read(examples / "audio/digits.flac")
    loud = np.flatnonzero(np.abs(samples) > 0.1 * np.abs(samples).max())[[0, -1]] / rate
    offsets = np.cumsum([0.37 * gap + len(samples) / rate for gap in range(8)])
    audio = np.random.default_rng(0).normal(0, 3e-4, round(offsets[-1] * rate) + len(samples) + 1)
    for offset in offsets:
        audio[round(offset * rate) :][: len(samples)] += samples
    soundfile.write(tmp_path / "long.wav", audio, rate)
    (tmp_path / "long.txt").write_text(f"{DIGITS.title()}.\r\n\r\n" * 8, encoding="utf-8-sig")
    assert align(tmp_path / "long.wav", "--out", tmp_path / "out").exit_code == 0
    words = tiers(tmp_path / "out/long.TextGrid")["words"]
    assert [word.start for word in words[::5]] == pytest.approx(offsets + loud[0], abs=0.3)
    assert [word.end for word in words[4::5]] == pytest.approx(offsets + loud[1], abs=0.3)


def test_each_bad_item_is_named_and_the_rest_are_written(examples, tmp_path):
    digits, dictation = examples / "audio/digits.flac", examples / "audio/dictation.flac"
    (tmp_path / "broken.wav").write_text("not audio")
    items = {
        "../good": (digits, DIGITS),
        "broken": ("broken.wav", DIGITS),
        "wrong": (dictation, WRONG),
        "overlong": (digits, f"{DIGITS} " * 20),
        "unsayable": (digits, "四"),
        "untranscribed": (digits, ""),
    }
    for column, listing in enumerate(["wav.scp", "text"]):
        (tmp_path / listing).write_text("".join(f"{k} {v[column]}\n" for k, v in items.items()), "utf-8")
    done = align(tmp_path, "--out", tmp_path / "out")
    causes = dict(line.split(": ", 2)[1:] for line in done.stderr.splitlines())
    assert done.exit_code == 1 and causes.keys() == items.keys() - {"../good"}
    assert "does not sound like" in causes["wrong"] and "too short" in causes["overlong"]
    assert [path.relative_to(tmp_path) for path in tmp_path.rglob("*.TextGrid")] == [
        Path("out/%2E.%2Fgood.TextGrid")
    ]
    assert list(read_ctm(tmp_path / "out/words.ctm")) == ["../good"]


def test_a_segment_keeps_the_recordings_clock_in_its_textgrid_alone(examples, tmp_path):
    samples, rate = soundfile.read(examples / "audio/digits.flac")
    soundfile.write(tmp_path / "late.wav", np.append(np.zeros(3 * rate), samples), rate)
    for name, line in {"wav.scp": "r late.wav", "segments": "u r 3.0 -1", "text": f"u {DIGITS}"}.items():
        (tmp_path / name).write_text(line + "\n")
    assert align(tmp_path, "--out", tmp_path / "out").exit_code == 0
    starts = [start + 3 for start, *_ in read_ctm(tmp_path / "out/words.ctm")["u"]]
    assert [word.start for word in tiers(tmp_path / "out/u.TextGrid")["words"]] == pytest.approx(starts)


def test_a_folder_of_recordings_with_their_texts_beside_them(examples, tmp_path):
    (data := tmp_path / "my data").mkdir()
    for name in "a b", "legacy", "untranscribed":
        (data / f"{name}.flac").symlink_to(examples / "audio/digits.flac")
    (data / "a b.lab").write_text("4 1 5 9 2")
    (data / "legacy.txt").write_text("café", "latin-1")
    done = align(data, "--out", tmp_path / "out")
    assert done.exit_code == 1 and "not UTF-8" in done.stderr and "untranscribed: has no" in done.stderr
    assert [word.label for word in tiers(tmp_path / "out/a b.TextGrid")["words"]] == list("41592")
    assert list(read_ctm(tmp_path / "out/words.ctm")) == ["a%20b"]


def test_a_wrong_stretch_of_a_long_transcript_is_pointed_out(examples, tmp_path):
    digits, rate = soundfile.read(examples / "audio/digits.flac")
    other, _ = soundfile.read(examples / "audio/dictation.flac")
    soundfile.write(tmp_path / "long.wav", np.concatenate([*[digits] * 4, other, *[digits] * 4]), rate)
    done = align(
        tmp_path / "long.wav",
        "--text",
        f"{DIGITS} " * 4 + WRONG + f" {DIGITS}" * 4,
        "--out",
        tmp_path / "out",
    )
    ((start, end),) = re.findall(r"check the transcript from (\S+) to (\S+) s", done.stderr)
    assert done.exit_code == 0
    assert 2 * len(digits) < float(start) * rate < 4 * len(digits) + len(other) / 2 < float(end) * rate


def test_given_pronunciations_are_used(examples, tmp_path):
    (given := tmp_path / "given.dict").write_text("四 F AO1 R\n", "utf-8")
    flags = "--text", "四 one five nine two", "--pronunciations", given, "--out", tmp_path / "out"
    assert align(examples / "audio/digits.flac", *flags).exit_code == 0
    assert [phone.label for phone in tiers(tmp_path / "out/digits.TextGrid")["phones"][:3]] == [
        "F",
        "AO",
        "R",
    ]


def test_nothing_is_overwritten(examples, tmp_path):
    (mine := tmp_path / "digits.TextGrid").write_text("corrected by hand")
    done = align(examples / "audio/digits.flac", "--text", DIGITS, "--out", tmp_path)
    assert done.exit_code == 1 and "not empty" in done.stderr
    assert mine.read_text() == "corrected by hand"


@pytest.mark.slow
def test_phone_boundaries_agree_with_another_aligner_on_real_speech(tmp_path):
    data = data_path("corpora/read-dev")
    assert align(data, "--out", tmp_path).exit_code == 0
    reference, found = read_ctm(data / "phones.ctm"), read_ctm(tmp_path / "phones.ctm")
    errors = [error for name in reference for error in start_errors(reference[name], found[name])]
    assert len(errors) > 0.9 * sum(map(len, reference.values()))
    assert np.mean(np.abs(errors) <= 50) > 0.9
