"""What the articulatory DBN adds to recognition, on the dev sets.

python -m tests.bench.ablation

Errors are those of the best sentence, with no rejection. Rejection is measured by fitting the sentence confidence
again, with and without the DBN's misfits, on half of the speakers and testing on the others.
"""

import zlib
from dataclasses import replace

import numpy as np

from tests.bench.rows import LANGUAGES, ROWS
from tests.corpora import data_path
from thinvoice_server.model import Model
from thinvoice_server.recognition import warm_up
from thinvoice_server.search.compiler import compile_language
from thinvoice_server.search.decoder import decode as decode_whole
from thinvoice_shared.request import Grammar, Request
from thinvoice_train.calibration import logistic_regression
from thinvoice_train.evaluation import decode, encode, score

TASKS = ["commands", "commands-0dB", "orders", "orders-10dB", "read"]
DBN_EVIDENCE = [4, 5]
FALSE_REJECTS = 0.05


def false_accepts(evidence, right, halves):
    scores = np.empty(len(right))
    for half in (halves, ~halves):
        scores[half] = evidence[half] @ logistic_regression(
            list(zip(evidence[~half], right[~half], strict=True))
        )
    return 100 * (scores[~right] > np.quantile(scores[right], FALSE_REJECTS)).mean()


def rejection(model, language, encoded):
    codec, rows = model.codec("standard"), []
    for each in encoded:
        frames = [codec.decode(packet.payload) for packet in each.packets if packet.payload]
        best = (
            next(decode_whole(model, language, np.concatenate(frames)).hypotheses(), None) if frames else None
        )
        if best and best.words:
            right = tuple(word.word for word in best.words) == each.utterance.words
            rows.append((best.evidence(), right, zlib.crc32(each.utterance.speaker.encode()) % 2 == 0))
    evidence, right, halves = map(np.array, zip(*rows, strict=True))
    print(
        f"Of {(~right).sum()} wrong commands and other words, accepted at {FALSE_REJECTS:.0%} false rejects:"
    )
    print(f"  with the DBN's misfits {false_accepts(evidence, right, halves):.1f}%")
    print(f"  without {false_accepts(np.delete(evidence, DBN_EVIDENCE, axis=1), right, halves):.1f}%")


def main():
    corpora, served, rows = data_path("corpora"), Model.load(), {row.name: row for row in ROWS}
    warm_up(served)
    encoded, languages = {}, {}
    for name in [*TASKS, "other-words"]:
        utterances, conditions = rows[name].material(corpora, test=False, limit=None)
        encoded[name] = encode(utterances, served.codec("standard"), conditions)
        path = LANGUAGES.get(rows[name].language)
        languages[name] = compile_language(served, path and Grammar((corpora / path).read_text()))
    for label, model in ("With the DBN", served), ("Without", replace(served, articulation=None)):
        print(label)
        for name in TASKS:
            decoded = decode(encoded[name], model, languages[name], Request(min_confidence=0))
            cpu = sum(each.cpu for each in decoded) / sum(each.seconds for each in encoded[name])
            print(f"  {name}: {getattr(score(decoded), rows[name].measure)}, CPU {cpu:.4f}", flush=True)
    rejection(
        served, languages["commands"], encoded["commands"] + encoded["commands-0dB"] + encoded["other-words"]
    )


if __name__ == "__main__":
    main()
