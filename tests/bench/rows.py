"""The tasks that `compare` measures."""

from dataclasses import dataclass
from pathlib import Path

from thinvoice_train.corpora import hold_out, read_corpus
from thinvoice_train.evaluation import Conditions
from thinvoice_train.noise import FixedNoise, noise_files

DIGITS = {"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"}
LANGUAGES = {
    "commands": "commands-test/commands.jsgf",
    "orders": "orders-test/orders.jsgf",
    "digits": "digits-test/digits.jsgf",
    "an4": "an4-train/an4.lm",
}
"""Any other language is each system's own for dictation."""


@dataclass(frozen=True)
class Row:
    name: str
    corpus: str
    language: str
    measure: str
    """A field of `Scores`."""
    snr: float | None = None
    across_bit_rates: bool = False
    """Also run the `low` profile and Codec 2, and plot."""

    def material(self, corpora: Path, test: bool, limit: int | None):
        """The corpus and its conditions. AN4 and the digits have no dev set: held-out speakers stand in."""
        noise = rate = None
        if self.snr is not None:
            noise = FixedNoise(
                tuple(noise_files(corpora / "noise" / ("test" if test else "train"))), self.snr
            )
        if test or self.corpus not in ("an4", "digits"):
            utterances = read_corpus(corpora / f"{self.corpus}-{'test' if test else 'dev'}")
        else:
            _, utterances = hold_out(read_corpus(corpora / "an4-train"))
            if self.corpus == "digits":
                utterances, rate = [each for each in utterances if set(each.words) <= DIGITS], 8000
        return utterances, Conditions(noise, rate=rate, limit=limit)


ROWS = [
    Row("commands", "commands", "commands", "sentence_errors", across_bit_rates=True),
    Row("commands-0dB", "commands", "commands", "sentence_errors", snr=0),
    Row("other-words", "other-words", "commands", "accepted"),
    Row("read-as-commands", "read", "commands", "accepted"),
    Row("orders", "orders", "orders", "slot_errors", across_bit_rates=True),
    Row("orders-10dB", "orders", "orders", "slot_errors", snr=10),
    Row("digits", "digits", "digits", "word_errors"),
    Row("an4", "an4", "an4", "word_errors"),
    Row("read", "read", "dictation", "word_errors", across_bit_rates=True),
]
