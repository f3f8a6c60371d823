"""The lexicon and language model that a recipe asks for."""

from collections.abc import Sequence
from pathlib import Path

from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.ngram import NGram
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_train.corpora import Utterance
from thinvoice_train.language.build import build_language
from thinvoice_train.recipes.recipe import Recipe


def prepare_language(
    recipe: Recipe, utterances: Sequence[Utterance], folder: Path
) -> tuple[Pronouncer, NGram | None]:
    """Leaves in `folder` the notice that must go with the lexicon, if there is one."""
    vocabulary = {word for each in utterances for word in each.words or ()}
    if recipe.units == "words":
        return Pronouncer(Lexicon({word: [(word,)] for word in vocabulary})), None
    lexicon, texts = recipe.lexicon, recipe.texts
    if recipe.graphemes:
        lexicon = folder / "graphemes.dict"
        Lexicon({word: [letters] for word in vocabulary if (letters := _letters(word))}).write(lexicon)
    if not texts and not recipe.arpa:
        texts = (folder / "transcripts.txt",)
        texts[0].write_text(
            "".join(" ".join(each.words or ()) + "\n" for each in utterances), encoding="utf-8"
        )
    return build_language(folder, lexicon, texts, arpa_path=recipe.arpa)


def _letters(word: str) -> list[str]:
    """Bracketed, so that no alphabet is taken for ARPAbet."""
    return [f"<{letter}>" for letter in word if letter not in "'’-.,;\""]
