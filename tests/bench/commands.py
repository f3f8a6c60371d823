"""The long commands, from start to exit on one core: `train`, `evaluate`, a one-hour file and 100,000 phrases.

    THINVOICE_DATA=... python -m tests.bench.commands [words | evaluate | hour | phrases | memory]...

`memory` trains triphones of one size on 2.5 and on 25 hours, and takes about ten minutes.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from tests.bench.meter import timed
from tests.corpora import data_path
from thinvoice_server.model import Model
from thinvoice_train.corpora import load_audio, read_corpus
from thinvoice_train.noise import amplitude, speech_power

RATE = 16000


def word_errors(label, *arguments):
    errors = json.loads(timed(label, "evaluate", *arguments, "--workers", 1, "--json"))["word_errors"]
    print("  word errors: {percent:.1f} ({low:.1f}–{high:.1f})".format_map(errors))


def listing(path, utterances):
    rows = (f"{u.audio},{u.start},{u.end or ''},{u.speaker},{' '.join(u.words)}\n" for u in utterances)
    path.write_text("path,start,end,speaker,sentence\n" + "".join(rows))
    return path


def is_quiet(samples):
    twentieths = np.square(samples[: len(samples) // 800 * 800].reshape(-1, 800)).mean(axis=1)
    return speech_power(samples, RATE) > amplitude(38) ** 2 * np.sort(twentieths)[2]


def words(corpora, scratch):
    """The bundled network has heard these words. Played backwards, they stand in for a language that it has not."""
    commands = read_corpus(corpora / "commands-train")
    speakers = dict(Counter(each.speaker for each in commands).most_common(20))
    parts = {
        "train": list(load_audio(each for each in commands if each.speaker in speakers)),
        "test": [each for each in load_audio(read_corpus(corpora / "commands-dev")) if is_quiet(each[1])],
    }
    for name, direction in ("forwards", 1), ("backwards", -1):
        for part, clips in parts.items():
            for utterance, samples, rate in clips:
                folder = scratch / name / part / utterance.words[0] / utterance.speaker
                folder.mkdir(parents=True, exist_ok=True)
                soundfile.write(folder / f"{utterance.id}.wav", samples[::direction], rate)
        model, options = scratch / name / "model", ["--cache", scratch / "cache", "--workers", 1]
        timed(
            f"train on {len(parts['train'])} words {name}",
            "train",
            scratch / name / "train",
            "--out",
            model,
            *options,
        )
        word_errors(f"evaluate on {len(parts['test'])}", scratch / name / "test", "--model", model)


def evaluate(corpora, scratch):
    word_errors("evaluate dictation on read-dev, 21 minutes", corpora / "read-dev")


def hour(corpora, scratch):
    speech = np.concatenate([samples for _, samples, _ in load_audio(read_corpus(corpora / "read-dev"))])
    soundfile.write(scratch / "hour.flac", np.resize(speech, 3600 * RATE), RATE)
    print(f"  {len(timed('dictate one hour', 'transcribe', scratch / 'hour.flac').split()):,} words")


def phrases(corpora, scratch):
    """The short sentences of read-dev, among phrases of two to six words from the model's vocabulary."""
    short = [each for each in read_corpus(corpora / "read-dev") if len(each.words) <= 8]
    vocabulary, chance = list(Model.load().ngram.spoken.values()), random.Random(0)
    lines = [" ".join(each.words) for each in short]
    lines += [
        " ".join(chance.choices(vocabulary, k=chance.randint(2, 6))) for _ in range(100_000 - len(lines))
    ]
    (listed := scratch / "phrases.txt").write_text("\n".join(lines))
    timed("transcribe one sentence under 100,000 phrases", "transcribe", short[0].audio, "--phrases", listed)
    word_errors(f"evaluate {len(short)}", listing(scratch / "short.csv", short), "--phrases", listed)


def memory(corpora, scratch):
    corpus = read_corpus(corpora / "read-train")
    tenth = set(sorted({each.audio for each in corpus})[::10])
    options = ["--units", "triphones", "--states", 200, "--components", 2, "--no-augment", "--workers", 1]
    for hours, data in (
        ("2.5", listing(scratch / "tenth.csv", [u for u in corpus if u.audio in tenth])),
        ("25", corpora / "read-train"),
    ):
        timed(f"train on {hours} hours", "train", data, "--out", scratch / hours, *options)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["words", "evaluate", "hour", "phrases"]:
        with TemporaryDirectory() as folder:
            globals()[name](data_path("corpora"), Path(folder))
