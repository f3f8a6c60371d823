import gzip
import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from tests.corpora import data_path
from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_shared.errors import InputError
from thinvoice_train.corpora import Utterance, hold_out, ignore, load_audio, read_checked, read_corpus
from thinvoice_train.corpora.recordings import batches, duration
from thinvoice_train.recipes.language import sayable

RATE = 16000
SAMPLES = np.random.default_rng(0).integers(-9000, 9000, 3 * RATE) / np.float32(32768)


def make(folder, files):
    """Writes text files, and three seconds of noise where the content is None."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            soundfile.write(path, SAMPLES, RATE)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def summary(utterances):
    return [(each.audio.name, each.speaker, " ".join(each.words)) for each in utterances]


def read_with_problems(path):
    problems = []
    return read_corpus(path, problems.append), [str(problem) for problem in problems]


def test_a_kaldi_folder_as_windows_saves_it(tmp_path):
    files = {
        "my audio/r.wav": None,
        "wav.scp": "\ufeffr\tmy audio\\r.wav \r\n\r\n",
        "segments": "b r 1.5 -1\r\na  r  0.25  1\r\nc r 2 3.01",
        "text": "a\tTurn ON, the Café!\r\nb\r\n",
        "utt2spk": "a ann\r\n",
        "slots.jsonl": '{"id": "a", "slots": {"where": "café"}}',
    }
    a, b, c = read_corpus(make(tmp_path, files))
    audio = tmp_path / "my audio/r.wav"
    assert a == Utterance("a", "ann", ("turn", "on", "the", "café"), audio, 0.25, 1, (("where", "café"),))
    assert (b.speaker, b.words, c.words) == ("b", (), None)
    cuts = [SAMPLES[4000:16000], SAMPLES[24000:], SAMPLES[32000:]]
    for (_, samples, rate), expected in zip(load_audio([a, b, c]), cuts, strict=True):
        assert rate == RATE and np.array_equal(samples, expected)


def test_pipes_run_only_on_request(tmp_path, monkeypatch):
    monkeypatch.chdir(make(tmp_path, {"r.flac": None, "wav.scp": "a touch ran; cat r.flac |\nb exit 3 |"}))
    with pytest.raises(InputError, match=r"wav.scp, line 1: a comes from a shell command.*--run-pipes"):
        read_corpus(tmp_path)
    assert not read_checked(tmp_path, ignore) and not (tmp_path / "ran").exists()

    problems = []
    [(_, samples, _)] = load_audio(read_corpus(tmp_path, run_pipes=True), problems.append)
    assert np.array_equal(samples, SAMPLES)
    assert [str(problem) for problem in problems] == ["b: `exit 3` failed with status 3"]


def test_bad_lines_are_named_and_the_rest_are_read(tmp_path):
    files = {
        "wav.scp": "r r.wav\nr other.wav\nbare",
        "segments": "a r 0 1\nb r 0,5 1\nc q 0 1\nd r 2 1\ne r nan 1",
        "text": "z hello",
        "slots.jsonl": '{"id": "a"}\n{',
    }
    utterances, problems = read_with_problems(make(tmp_path, files))
    assert [each.id for each in utterances] == ["a"]
    expected = [
        "wav.scp, line 2: r is listed twice",
        "slots.jsonl, line 1: expected",
        "slots.jsonl, line 2: not JSON",
        "wav.scp, line 3: no audio file",
        "segments, line 2: expected",
        "segments, line 3: recording q is not in wav.scp",
        "text, line 1: z has a transcript but no audio",
        "d: a segment cannot run from 2 s to 1 s",
        "e: a segment cannot run from nan s",
    ]
    assert all(part in problem for part, problem in zip(expected, problems, strict=True))


@pytest.mark.parametrize(
    "table",
    [
        'path,sentence,speaker\na b.wav,"Yes, please.",ann\nc.wav,Zoë said no,bob\n',
        "\ufeffRecordings;;\r\n\r\nSpeaker ID;File Name;Text;\r\n"
        'ann;a b.wav;Yes, please;\r\n;;\r\nbob; c.wav ;"Zoë\nsaid no"',
        "client_id\tpath\tsentence_id\tsentence\tage\n"
        'ann\ta b.wav\t1\t"Yes, please\t\nbob\tc.wav\t2\t"Zoë" said no\t\n',
        "\taudio\tspeaker\ttranscript\n0\ta b.wav\tann\tyes please\n1\tc.wav\tbob\tzoë said no\n",
    ],
    ids=["plain", "spreadsheet", "common voice", "pandas"],
)
def test_tables(tmp_path, table):
    make(tmp_path, {"clips/a b.wav": None, "c.wav": None, "list.csv": table})
    utterances = read_corpus(tmp_path / "list.csv")
    assert summary(utterances) == [("a b.wav", "ann", "yes please"), ("c.wav", "bob", "zoë said no")]
    assert all(each.audio.exists() for each in utterances)
    assert read_corpus(tmp_path) == utterances


def test_a_table_without_a_header_has_two_columns(tmp_path):
    make(tmp_path, {"list.txt": "a.wav,yes\nb.wav,no,ann"})
    utterances, [problem] = read_with_problems(tmp_path / "list.txt")
    assert summary(utterances) == [("a.wav", "a.wav", "yes")]
    assert "line 2: 3 cells where 2 were expected" in problem


def test_rows_can_share_a_recording(tmp_path):
    make(tmp_path, {"list.csv": "path,start,end,text\nr.wav,0,1.5,yes\nr.wav,1.5,,no"})
    assert [(each.start, each.end) for each in read_corpus(tmp_path)] == [(0, 1.5), (1.5, None)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": "path,text\na.wav,café".encode("latin-1")}, "a.csv, line 2: this is not UTF-8"),
        ({"wav.scp": "a a.wav".encode("utf-16")}, "wav.scp, line 1: this is not UTF-8"),
        ({"a.csv": 'path,text\na.wav,"yes\nb.wav,no'}, "line 2: the quotes do not pair up"),
        ({"a.csv": "path,speaker\na.wav,ann"}, "no header row"),
        ({"train.tsv": "", "test.tsv": ""}, "give one of the corpora in it: test.tsv, train.tsv"),
        ({"train/wav.scp": "", "train/a.wav": None}, "give one of the corpora in it: train"),
        ({"a.wav": None}, "no utterances found"),
    ],
)
def test_what_is_no_corpus_gets_its_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_corpus(make(tmp_path, files))


def test_librispeech(tmp_path):
    files = {"dev/19/198/19-198-0000.flac": None, "dev/19/198/19-198.trans.txt": "19-198-0000 IT'S SO\n"}
    assert summary(read_corpus(make(tmp_path, files))) == [("19-198-0000.flac", "19", "it's so")]


def test_word_folders(tmp_path):
    names = [
        "Lights_On/ann/1.WAV",
        "да/1.flac",
        "no/bob_nohash_0.wav",
        "_background_noise_/n.wav",
        "no/._x.wav",
    ]
    assert summary(read_corpus(make(tmp_path, dict.fromkeys(names)))) == [
        ("1.WAV", "ann", "lights on"),
        ("bob_nohash_0.wav", "bob", "no"),
        ("1.flac", "да/1.flac", "да"),
    ]


def test_lhotse_cuts_and_pairs_of_manifests_agree(tmp_path):
    soundfile.write(tmp_path / "r.wav", np.stack([SAMPLES[::-1], SAMPLES], axis=1), RATE)
    recording = {"id": "r", "sources": [{"type": "file", "channels": [0, 1], "source": "r.wav"}]}
    said = {"id": "a", "recording_id": "r", "duration": 1, "channel": 1, "text": "YES", "speaker": "ann"}
    cut = {"id": "c", "start": 1, "supervisions": [said | {"start": 0.5}], "recording": recording}
    manifests = {"cuts": cut, "x_recordings": recording, "x_supervisions": said | {"start": 1.5}}
    make(
        tmp_path, {f"{name}.jsonl.gz": gzip.compress(json.dumps(m).encode()) for name, m in manifests.items()}
    )

    cuts, *others = (read_corpus(tmp_path / f"{name}.jsonl.gz") for name in manifests)
    assert others == [cuts, cuts] and summary(cuts) == [("r.wav", "ann", "yes")]
    assert np.array_equal(next(load_audio(cuts))[1], SAMPLES[24000:40000])

    recording["sources"][0]["type"] = "command"
    make(tmp_path, {"bad.jsonl": "\n".join(map(json.dumps, [cut, {"tracks": []}, {"id": 1}]))})
    _, (command, mixed, other) = read_with_problems(tmp_path / "bad.jsonl")
    assert "--run-pipes" in command and "mixed" in mixed and "line 3: not a lhotse cut" in other


def test_one_check_names_every_bad_item(tmp_path):
    cut_short = ["cut.wav", "cut.flac", "cut.ogg", "cut.mp3"]
    rows = {
        "good.wav,yes,0,3.004": None,
        "absent.wav,yes": "absent.wav",
        "junk.wav,yes": "junk.wav",
        "good.wav,yes,1,9": "overruns",
        "good.wav,,2,3": "has no transcript",
        "good.wav,yes zork,2.1,3": "cannot pronounce 'zork'",
        f"good.wav,{'yes ' * 20},2.2,3": "too short for its transcript",
        "long.wav,yes": "cut it into segments",
    } | {f"{name},yes": "truncated" for name in cut_short}
    make(tmp_path, dict.fromkeys(["good.wav", *cut_short]) | {"junk.wav": "not audio"})
    make(tmp_path, {name: (tmp_path / name).read_bytes()[:-4000] for name in cut_short})
    make(tmp_path, {"list.csv": "\n".join(["path,text,start,end", *rows])})
    soundfile.write(tmp_path / "long.wav", np.zeros(130 * 8000), 8000)

    problems = []
    utterances = read_checked(tmp_path, problems.append)
    utterances = sayable(utterances, Pronouncer(Lexicon({"yes": [("Y", "EH", "S")]})), problems.append)
    assert [each.id for each in utterances] == ["good.wav@0"]
    assert len(problems) == len(rows) - 1
    for row, cause in list(rows.items())[1:]:
        assert any(each.item.startswith(row.split(",")[0]) and cause in each.cause for each in problems), row


def test_a_wav_recorded_through_a_pipe_is_not_truncated(tmp_path):
    make(tmp_path, {"yes/a.wav": None})
    data = bytearray((tmp_path / "yes/a.wav").read_bytes())
    data[4:8], data[40:44] = (0x80000024).to_bytes(4, "little"), (0x80000000).to_bytes(4, "little")
    assert len(read_checked(make(tmp_path, {"yes/a.wav": bytes(data)}))) == 1


def test_a_flac_recorded_through_a_pipe_has_no_length_and_is_not_truncated(tmp_path):
    path = make(tmp_path, {"yes/a.flac": None}) / "yes/a.flac"
    data = bytearray(path.read_bytes())
    data[22:26] = bytes(4)  # the count of samples in its STREAMINFO
    path.write_bytes(data)
    (utterance,) = read_checked(tmp_path)
    assert duration(utterance) is None
    for _, samples, _ in load_audio([utterance, replace(utterance, channel=0)]):
        assert np.array_equal(samples, SAMPLES)


def test_held_out_speakers_and_batches(tmp_path):
    utterances = [Utterance(f"{n}", f"s{n // 2:02}", (), tmp_path / f"{n // 4}", 0, 10) for n in range(40)]
    kept, held = hold_out(utterances)
    assert {each.speaker for each in held} == {"s07", "s15"} and len(kept) == 36
    assert [each.id for each in hold_out(utterances[:6])[1]] == ["4", "5"]
    assert [len(batch) for batch in batches(utterances, seconds=110)] == [12, 12, 12, 4]


@pytest.mark.slow
def test_real_corpora_pass_the_check():
    assert [len(read_checked(data_path(f"corpora/{name}"))) for name in ("an4-train", "read-dev")] == [
        948,
        181,
    ]
