"""Frame accuracies and phone error rates, with 95% intervals from drawing speakers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from thinvoice_shared.frames import Frames
from thinvoice_train.evaluation.scoring import Rate, bootstrap, word_edits
from thinvoice_train.studies.articulation.material import Reference, Speech
from thinvoice_train.studies.articulation.phones import PhoneLoop
from thinvoice_train.studies.articulation.systems import Joint, System

BIGRAM_WEIGHTS = (0.5, 1, 1.5, 2, 3, 4, 6, 8)


@dataclass(frozen=True)
class Accuracy:
    features: np.ndarray
    """Percent of the 10 ms frames, for each of the six."""
    all_right: Rate
    all_right_by_utterance: np.ndarray
    combinations: int
    """Seen in the output."""

    @property
    def average(self) -> float:
        return float(self.features.mean())


def accuracy(outputs: Sequence[np.ndarray], references: Sequence[Reference], step: Frames) -> Accuracy:
    """Each output holds labels for steps of `step` frames."""
    right = [
        np.repeat(output, step, axis=0)[: len(each.labels)] == each.labels
        for output, each in zip(outputs, references, strict=True)
    ]
    all_right = np.array([each.all(axis=1).sum() for each in right])
    return Accuracy(
        100 * np.concatenate(right).mean(axis=0),
        share_of_frames(all_right, references),
        all_right,
        len(np.unique(np.concatenate(outputs), axis=0)),
    )


def run(system: System | Joint, references: Sequence[Reference], step: Frames) -> Accuracy:
    return accuracy([system.search(system.observe(each.speech)) for each in references], references, step)


def share_of_frames(counts: np.ndarray, references: Sequence[Reference]) -> Rate:
    return _rate(counts.tolist(), [len(each.labels) for each in references], references)


def phone_errors(
    loop: PhoneLoop, evidence: Callable[[Speech], np.ndarray], references: Sequence[Reference],
    weights: Sequence[float] = BIGRAM_WEIGHTS,
) -> tuple[float, Rate]:  # fmt: skip
    """The best of the bigram's `weights`, and its error rate."""
    costs, rates = [evidence(each.speech) for each in references], {}
    for weight in weights:
        heard = map(loop.phones, map(loop.dbn(weight).viterbi, costs))
        errors = [len(word_edits(each.phones, own)) for each, own in zip(references, heard, strict=True)]
        rates[weight] = _rate(errors, [len(each.phones) for each in references], references)
    return min(rates.items(), key=lambda item: item[1].count)


def _rate(counts: Sequence[int], totals: Sequence[int], references: Sequence[Reference]) -> Rate:
    rate = bootstrap(counts, totals, [each.speech.speaker for each in references])
    assert rate is not None
    return rate
