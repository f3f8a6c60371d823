"""Layouts in which the folders say what is what: LibriSpeech's, one folder for each word, and texts beside audio."""

from pathlib import Path

from thinvoice_server.language.text import read_sentences, words
from thinvoice_shared.errors import InputError
from thinvoice_train.corpora.lines import keyed_lines
from thinvoice_train.corpora.recordings import audio_files
from thinvoice_train.corpora.utterance import Problem, Report, Utterance


def read_librispeech(listings: list[Path], report: Report) -> list[Utterance]:
    """Each `*.trans.txt` has the transcripts of the `speaker-chapter-number` recordings beside it."""
    utterances = []
    for listing in listings:
        files = {path.stem: path for path in audio_files(listing.parent)}
        for name, (place, text) in keyed_lines(listing, report).items():
            if name in files:
                utterances.append(Utterance(name, name.partition("-")[0], tuple(words(text)), files[name]))
            else:
                report(Problem(place, f"{name} has a transcript but no audio"))
    return utterances


def read_word_folders(folder: Path) -> list[Utterance]:
    """`word/take.wav` or `word/speaker/take.wav`; an underscore in a folder's name parts two words.

    As in Speech Commands, `speaker_nohash_0.wav` names its speaker, and `_background_noise_` is no word.
    """
    utterances = []
    for path in audio_files(folder):
        relative = path.relative_to(folder.absolute())
        label, *below = relative.parts
        if not below or label.startswith("_"):
            continue
        name = relative.as_posix()
        prefix, marker, _ = path.name.partition("_nohash_")
        speaker = prefix if marker else below[0] if len(below) > 1 else name
        utterances.append(Utterance(name, speaker, tuple(words(label.replace("_", " "))), path))
    return utterances


def read_pairs(folder: Path, report: Report) -> list[Utterance]:
    """Recordings that have their texts beside them, as aligners' users keep them; none in another layout."""
    if (folder / "wav.scp").exists():
        return []
    texts = {path: text_beside(path) for path in audio_files(folder)}
    corpus = []
    for path, text in texts.items() if any(texts.values()) else ():
        name = path.relative_to(folder.absolute()).with_suffix("").as_posix()
        try:
            corpus.append(Utterance(name, name, words_in(text), path))
        except InputError as error:
            report(Problem(name, str(error)))
    return corpus


def text_beside(recording: Path) -> Path | None:
    return next(filter(Path.is_file, map(recording.with_suffix, (".lab", ".txt"))), None)


def words_in(path: Path | None) -> tuple[str, ...] | None:
    return tuple(word for line in read_sentences([path]) for word in line) if path else None
