"""The lexicon and language model that a recipe asks for."""

from collections.abc import Sequence
from pathlib import Path

from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.ngram import NGram
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_train.corpora import Problem, Report, Utterance, ignore, vocabulary
from thinvoice_train.language.build import build_language, unsayable
from thinvoice_train.recipes.recipe import Recipe


def prepare_language(
    recipe: Recipe, utterances: Sequence[Utterance], folder: Path, report: Report = ignore
) -> tuple[Pronouncer, NGram | None]:
    """Leaves in `folder` the notice that must go with the lexicon, if there is one."""
    words = vocabulary(utterances)
    if recipe.units == "words":
        return Pronouncer(Lexicon({word: [(word,)] for word in words})), None
    lexicon, texts = recipe.lexicon, recipe.texts
    if recipe.graphemes:
        lexicon = folder / "graphemes.dict"
        Lexicon({word: [letters] for word in words if (letters := _letters(word))}).write(lexicon)
    if not texts and not recipe.arpa:
        texts = (folder / "transcripts.txt",)
        texts[0].write_text(
            "".join(" ".join(each.words or ()) + "\n" for each in utterances), encoding="utf-8"
        )
    return build_language(folder, lexicon, texts, arpa_path=recipe.arpa, report=report)


def sayable(utterances: Sequence[Utterance], pronouncer: Pronouncer, report: Report) -> list[Utterance]:
    """Those whose words all have a pronunciation, listed or worked out."""
    causes = unsayable(vocabulary(utterances), pronouncer)
    for utterance in utterances:
        for word in sorted(causes.keys() & set(utterance.words or ())):
            report(Problem(utterance.id, causes[word]))
    return [each for each in utterances if causes.keys().isdisjoint(each.words or ())]


def _letters(word: str) -> list[str]:
    """Bracketed, so that no alphabet is taken for ARPAbet."""
    return [f"<{letter}>" for letter in word if letter not in "'’-.,;\""]
