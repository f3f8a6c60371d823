import pytest

from thinvoice import transcript
from thinvoice.cli.options import read_pronunciations
from thinvoice_shared.errors import InputError
from thinvoice_shared.results import Alternative, Ending, Result, Tag, Word


def said(text, start=0, confidence=1.0, tags=()):
    words = tuple(Word(start + 30 * i, start + 30 * i + 25, word, 0.5) for i, word in enumerate(text.split()))
    return Result(start, words[-1].end_frame, (Alternative(words, confidence, tags),), Ending.COMPLETE)


def test_matched_utterances_are_joined_and_the_last_tag_wins():
    small = said("small", 0, 0.9, (Tag(0, 25, "size", "small"),))
    large = said("no large", 300, 0.7, (Tag(330, 355, "size", "large"),))
    joined = transcript.describe([small, Result(100, 200, ending=Ending.INCOMPLETE), large])
    assert (joined["text"], joined["confidence"], joined["slots"]) == (
        "small no large",
        0.7,
        {"size": "large"},
    )
    assert joined["words"][2] == {"word": "large", "start": 3.3, "end": 3.55, "confidence": 0.5}
    assert [tag["value"] for tag in joined["tags"]] == ["small", "large"]


def test_subtitles_keep_hours_and_escape_markup():
    (words,) = transcript.cues(said("r&d <now>", start=372_345))
    assert transcript.srt_cue(7, words) == "7\n01:02:03,450 --> 01:02:04,000\nr&d <now>\n"
    assert transcript.vtt_cue(words) == "01:02:03.450 --> 01:02:04.000\nr&amp;d &lt;now&gt;\n"


def test_a_long_utterance_becomes_several_cues():
    assert [len(cue) for cue in transcript.cues(said("word " * 20))] == [8, 8, 4]


def test_pronunciations_are_read_as_people_save_them(tmp_path):
    path = tmp_path / "extra.dict"
    path.write_bytes(
        "\ufeff;;; names\r\nWord,Phones\r\nZoë\tZ OW IY\r\n\r\nzoë(2),Z OW  # short\r\n".encode()
    )
    assert read_pronunciations(path) == {"zoë": ["Z OW IY", "Z OW"]}


@pytest.mark.parametrize(("line", "cause"), [(b"zoey", "and then its phones"), (b"zo\xeb Z OW", "not UTF-8")])
def test_a_bad_pronunciation_is_named_with_its_line(tmp_path, line, cause):
    (tmp_path / "extra.dict").write_bytes(b"a AH\n" + line)
    with pytest.raises(InputError, match=rf"extra\.dict, line 2: .*{cause}"):
        read_pronunciations(tmp_path / "extra.dict")
