"""Splits by speaker."""

from collections.abc import Sequence

from thinvoice_train.corpora.utterance import Utterance


def hold_out(utterances: Sequence[Utterance], every: int = 8) -> tuple[list[Utterance], list[Utterance]]:
    """The utterances to train on, and those of every eighth speaker in sorted order to measure on.

    With fewer speakers than that, the last is held out. Of a single speaker, every eighth utterance is.
    """
    speakers = sorted({utterance.speaker for utterance in utterances})
    if len(speakers) == 1:
        held = set(utterances[every - 1 :: every])
    else:
        chosen = set(speakers[every - 1 :: every] or speakers[-1:])
        held = {utterance for utterance in utterances if utterance.speaker in chosen}
    return [each for each in utterances if each not in held], [each for each in utterances if each in held]
