"""Fits a model's confidences on speech that it was not trained on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import jiwer
import numpy as np
from scipy.special import expit
from tqdm import tqdm

from thinvoice_server.model import Model
from thinvoice_server.search.compiler import Language, compile_language
from thinvoice_server.search.confidence import KINDS, Calibration, Hypothesis, Judge
from thinvoice_server.search.decoder import decode
from thinvoice_shared.codec import FEATURE_SCALE
from thinvoice_shared.request import Grammar
from thinvoice_train.corpora import Utterance

_TRIAL_UTTERANCES = 24
_STRANGERS = 4
_TIGHT_RANGE = 6 * FEATURE_SCALE
"""26 dB."""
_DRILLED = 300
_FALSE_REJECTS = 0.025, 0.005, 0.04
"""For each kind, the share of right sentences, noisy and tight ones among them, that may become no-matches."""
_THRESHOLDS = 0.1, 0.5
"""The least and the greatest: a quantile of a few examples can lie anywhere."""
_LEAST_RIGHT = 30
"""With fewer right sentences of its own kind, a judge learns from those of any."""
_PRIOR_PRECISION = 0.1


class Heard(NamedTuple):
    words: tuple[str, ...]
    statics: np.ndarray

    def cut_tight(self) -> "Heard":
        """As a push-to-talk button or an editor leaves it: from the first loud frame to the last."""
        energy = self.statics[:, -1]
        loud = np.flatnonzero(energy >= int(energy.max()) - _TIGHT_RANGE)
        return Heard(self.words, self.statics[loud[0] : loud[-1] + 1])


Evidence = list[tuple[Sequence[float], bool]]


def calibrate(
    model: Model, trained_on: Sequence[Utterance], for_words: Sequence[Heard], for_sentences: Sequence[Heard]
) -> Calibration:
    alone = Counter(each.words[0] for each in trained_on if each.words and len(each.words) == 1)
    calibration = Calibration(
        drilled=tuple(sorted(word for word, count in alone.items() if count >= _DRILLED))
    )
    words, sentences = list(_word_evidence(model, for_words)), list(_sentence_evidence(model, for_sentences))
    judges = {}
    for kind, false_rejects in zip(KINDS, _FALSE_REJECTS, strict=True):
        own = [(best, right) for best, right in sentences if calibration.kind(best) == kind]
        examples = own if sum(right for _, right in own) >= _LEAST_RIGHT else sentences
        judges[kind] = _judge([(best.evidence(), right) for best, right in examples], false_rejects)
    return replace(calibration, word=logistic_regression(words) if words else calibration.word, judges=judges)


def _judge(examples: Evidence, false_rejects: float) -> Judge:
    right = [evidence for evidence, is_right in examples if is_right]
    if not right:
        return Judge()
    weights = logistic_regression(examples)
    threshold = np.quantile(expit(np.array(right) @ weights), false_rejects, method="lower")
    return Judge(weights, float(np.clip(threshold, *_THRESHOLDS)))


def logistic_regression(examples: Evidence) -> tuple[float, ...]:
    """By Newton's method. A weak prior, and targets just short of certainty, keep small samples finite."""
    x, y = np.array([evidence for evidence, _ in examples]), np.array([label for _, label in examples], float)
    y = (y * len(y) + 0.5) / (len(y) + 1)
    weights = np.zeros(x.shape[1])
    for _ in range(30):
        p = expit(x @ weights)
        curvature = (x.T * p * (1 - p)) @ x + _PRIOR_PRECISION * np.eye(len(weights))
        weights += 0.7 * np.linalg.solve(curvature, x.T @ (y - p) - _PRIOR_PRECISION * weights)
    return tuple(np.round(weights, 4).tolist())


def _best(model: Model, language: Language, heard: Heard) -> Hypothesis | None:
    best = next(decode(model, language, heard.statics).hypotheses(), None)
    return best if best and best.words else None


def _word_evidence(model: Model, speech: Sequence[Heard]) -> Iterator[tuple[Sequence[float], bool]]:
    """Each word recognised in the model's own language, and whether it was said."""
    language = compile_language(model)
    for heard in tqdm(speech, "Word confidence", disable=None, leave=False):
        if best := _best(model, language, heard):
            (chunks,) = jiwer.process_words(
                " ".join(heard.words), " ".join(each.word for each in best.words)
            ).alignments
            for chunk in chunks:
                for word in best.words[chunk.hyp_start_idx : chunk.hyp_end_idx]:
                    yield word.evidence(), chunk.type == "equal"


def _sentence_evidence(model: Model, speech: Sequence[Heard]) -> Iterator[tuple[Hypothesis, bool]]:
    """Each trial's grammar lists two thirds of a few utterances' transcripts, so the rest are speech outside it.

    Some of those are listed with a word more, so that the speech is half a command.
    Utterances of like length share a trial: they are the hardest to tell apart. A few others join
    it, mostly long ones, as talk that was not meant for the recogniser.
    """
    random, lengths = np.random.default_rng(0), np.array([len(heard.words) for heard in speech])
    by_length = lengths / lengths.sum()
    order = np.argsort(np.log(lengths) + random.normal(0, 0.3, len(speech)))
    for first in tqdm(
        range(0, len(order), _TRIAL_UTTERANCES), "Sentence confidence", disable=None, leave=False
    ):
        trial = [speech[index] for index in order[first : first + _TRIAL_UTTERANCES]]
        phrases = sorted({" ".join(heard.words) for heard in trial})
        listed, unlisted = np.split(random.permutation(phrases), [-(-2 * len(phrases) // 3)])
        longer = [f"{phrase} {random.choice(phrases).split()[-1]}" for phrase in unlisted[::2]]
        language = compile_language(model, Grammar("\n".join([*listed, *longer]), "phrases"))
        for heard in [
            *trial,
            *(speech[index] for index in random.choice(len(speech), _STRANGERS, p=by_length)),
        ]:
            if best := _best(model, language, heard):
                yield best, tuple(each.word for each in best.words) == heard.words
