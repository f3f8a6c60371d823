"""`thinvoice align` on read speech: its phone boundaries, its speed, and its memory on one long recording.

    python -m tests.bench.alignment READ_DEV [MODEL]

The reference, READ_DEV/phones.ctm, is model-labelled: by PocketSphinx's forced aligner.
"""

import sys
from collections import defaultdict
from difflib import SequenceMatcher
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from tests.bench.meter import timed
from thinvoice_train.corpora import load_audio, read_corpus


def read_ctm(path):
    """Each utterance's (start, end, label), without pauses."""
    rows = defaultdict(list)
    for name, _, start, length, label in map(str.split, path.read_text().splitlines()):
        if label != "SIL":
            rows[name].append((float(start), float(start) + float(length), label))
    return rows


def start_errors(reference, found):
    """In milliseconds, for the labels that both have."""
    labels = ([label for *_, label in rows] for rows in (reference, found))
    return [
        round(1000 * (found[b + k][0] - reference[a + k][0]))
        for a, b, size in SequenceMatcher(None, *labels, autojunk=False).get_matching_blocks()
        for k in range(size)
    ]


def describe(errors):
    within = ", ".join(f"{np.mean(np.abs(errors) <= ms):.1%} within {ms} ms" for ms in (20, 50, 100))
    return f"{len(errors):,} starts: {within}; mean {np.mean(errors):+.0f} ms"


def align(name, *arguments):
    timed(name, "align", "--workers", 1, *arguments)


def join(corpus, path):
    """Writes the utterances as one recording with its transcript, and gives the time at which each starts."""
    starts = {}
    with soundfile.SoundFile(path, "w", 16000, 1) as file:
        for utterance, samples, rate in load_audio(corpus):
            starts[utterance] = file.frames / rate
            file.write(samples)
        print(f"{len(starts)} utterances, {file.frames / 16000 / 60:.1f} minutes")
    path.with_suffix(".txt").write_text("\n".join(" ".join(each.words) for each in starts))
    return starts


def main(data, model="en"):
    with TemporaryDirectory() as scratch:
        apart, joined, recording = (Path(scratch, name) for name in ("apart", "joined", "all.wav"))
        starts = join(read_corpus(data), recording)
        align("as a corpus", data, "--model", model, "--out", apart)
        found = read_ctm(apart / "phones.ctm")
        reference = read_ctm(Path(data, "phones.ctm"))
        print(
            "phones,", describe([x for name in reference for x in start_errors(reference[name], found[name])])
        )

        align("as one recording", recording, "--model", model, "--out", joined)
        found = read_ctm(apart / "words.ctm")
        shifted = [
            (at + start, at + end, word) for each, at in starts.items() for start, end, word in found[each.id]
        ]
        print(
            "words against the corpus's,",
            describe(start_errors(shifted, read_ctm(joined / "words.ctm")["all"])),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
