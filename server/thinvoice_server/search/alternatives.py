"""From the search's hypotheses to what the caller is told: words with confidences and tags, or a no-match."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from thinvoice_server.search.compiler import Language
from thinvoice_server.search.confidence import Calibration, Hypothesis
from thinvoice_shared.request import Request
from thinvoice_shared.results import Alternative, Tag, Word

EVEN_ODDS = 0.5


def alternatives_of(
    hypotheses: Iterator[Hypothesis], calibration: Calibration, language: Language, request: Request
) -> tuple[Alternative, ...]:
    """Best first, with confidences that fall. None for a no-match."""
    best = next(hypotheses, None)
    if best is None or not best.words:
        return ()
    alternatives = [_alternative(best, calibration, language)]
    least = (
        _threshold(best, calibration, language) if request.min_confidence is None else request.min_confidence
    )
    if alternatives[0].confidence < least:
        return ()
    for other in islice((each for each in hypotheses if each.words), max(0, request.max_alternatives - 1)):
        alternative, most = _alternative(other, calibration, language), alternatives[-1].confidence
        # At most one sentence of a grammar is right. Dictation's confidence is a mean over words.
        if not language.is_dictation:
            most = min(most, 1 - sum(each.confidence for each in alternatives))
        alternatives.append(replace(alternative, confidence=max(0.0, min(alternative.confidence, most))))
    return tuple(alternatives)


def _threshold(best: Hypothesis, calibration: Calibration, language: Language) -> float:
    if not language.is_dictation:
        return calibration.judge(best).threshold
    return EVEN_ODDS if len(best.words) == 1 else 0  # a knock makes a lone word of dictation


def _alternative(hypothesis: Hypothesis, calibration: Calibration, language: Language) -> Alternative:
    words = tuple(
        Word(each.start, each.end, each.word, calibration.of_word(each)) for each in hypothesis.words
    )
    if language.is_dictation:
        return Alternative(words, sum(word.confidence for word in words) / len(words))
    said = [word.word for word in words]
    tags = tuple(
        Tag(words[first].start_frame, words[stop - 1].end_frame, name, " ".join(said[first:stop]))
        for name, first, stop in (language.grammar.tags(said) if language.grammar else ())
    )
    return Alternative(words, calibration.of_sentence(hypothesis), tags)
