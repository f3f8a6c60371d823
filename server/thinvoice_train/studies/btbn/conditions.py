"""Aurora-3's three conditions, made by adding noise to the commands and AN4."""

from dataclasses import replace
from typing import NamedTuple

from thinvoice_train.augmentation import Augmentation
from thinvoice_train.studies.laboratory import Laboratory

_NOISE_ALONE = Augmentation(
    quiet_share=0, noise_share=1, second_noise_share=0, margin_share=0, reverberation_share=0, speed_share=0,
    colouring_share=0, telephone_share=0, gain_share=0, tight_share=0,
)  # fmt: skip


class Condition(NamedTuple):
    training: Augmentation | None
    testing: Augmentation


def conditions(laboratory: Laboratory) -> dict[str, Condition]:
    """With the test sets, the two mismatched conditions also hear noises that training did not."""
    heard = replace(_NOISE_ALONE, noise=laboratory.corpora / "noise/train")
    other = replace(heard, noise=laboratory.corpora / "noise/test") if laboratory.test else heard
    matched = replace(heard, snr=(5, 30))
    return {
        "Well matched": Condition(matched, matched),
        "Medium mismatch": Condition(
            replace(heard, snr=(20, 35)), replace(other, snr=(10, 20), colouring_share=1)
        ),
        "High mismatch": Condition(None, replace(other, snr=(5, 20), colouring_share=1)),
    }
