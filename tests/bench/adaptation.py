"""What adapting to a speaker gains in dictation.

    python -m tests.bench.adaptation READ_DEV [MODEL]

Each speaker's utterances are dealt alternately into two halves. A copy of the model is adapted to each half
and tested on the other, so every utterance is tested once. The interval of the gain comes from drawing
speakers.
"""

import sys
import time
from contextlib import suppress

from thinvoice_server.model import Model
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared.errors import InputError
from thinvoice_train.adaptation.tuning import Adaptation
from thinvoice_train.alignment.features import features
from thinvoice_train.corpora import read_corpus, refuse
from thinvoice_train.evaluation import decode, encode, score
from thinvoice_train.evaluation.scoring import bootstrap


def adapt(model, utterances):
    adaptation = Adaptation(model)
    for utterance in utterances:
        ((_, statics),) = features([utterance], model.codec("standard"), refuse)
        with suppress(InputError):
            adaptation.hear(utterance.words, statics)
    return adaptation.adapted()


def main(data, name="en"):
    model = Model.load(name)
    language = compile_language(model)  # adapting leaves the graph as it is
    encoded = encode(read_corpus(data), model.codec("standard"))
    speakers = sorted({each.utterance.speaker for each in encoded})
    before, after, gains, words, cpu = [], [], [], [], 0.0
    print("speaker  seconds a half  words  errors before  after")
    for speaker in speakers:
        own = [each for each in encoded if each.utterance.speaker == speaker]
        old, new = decode(own, model, language), []
        for taught, tested in (own[::2], own[1::2]), (own[1::2], own[::2]):
            began = time.process_time()
            adapted = adapt(model, [each.utterance for each in taught])
            cpu += time.process_time() - began
            new += decode(tested, adapted, language)
        was, now = score(old).word_errors, score(new).word_errors
        seconds = sum(each.seconds for each in own) / 2
        print(f"{speaker:>7}  {seconds:14.0f}  {was.total:5}  {was.count:13}  {now.count:5}", flush=True)
        before += old
        after += new
        gains.append(was.count - now.count)
        words.append(was.total)
    print(f"% word errors: {score(before).word_errors} before, {score(after).word_errors} after")
    print(
        f"gain in points: {bootstrap(gains, words, speakers)}; {cpu / 2 / len(speakers):.1f} s of CPU a model"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
