import os
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from thinvoice.audio import resample
from thinvoice.frontend import FRONT_ENDS
from thinvoice_shared.codec import FEATURE_SCALE, PROFILES
from thinvoice_train import extraction
from thinvoice_train.augmentation import Augmentation
from thinvoice_train.corpora import Utterance
from thinvoice_train.extraction import Extraction, extract
from thinvoice_train.shards import Rows
from thinvoice_train.workers import InProcess, local_executor

RATE = 16000
PLAIN, CODED = Extraction(None), Extraction("standard")


def record(path, seed):
    noise = np.random.default_rng(seed).standard_normal(2 * RATE) * np.hanning(2 * RATE) / 10
    soundfile.write(path, noise, RATE)


@pytest.fixture
def utterances(tmp_path, monkeypatch):
    """Three recordings of two utterances, each recording a shard."""
    monkeypatch.setattr(extraction, "SHARD_SECONDS", 2)
    for number in range(3):
        record(tmp_path / f"{number}.wav", number)
    return [Utterance(f"u{n}", "s", ("a",), tmp_path / f"{n // 2}.wav", n % 2, n % 2 + 1) for n in range(6)]


def paths(shards):
    return [shard.path for shard in shards]


def test_shards_hold_the_output_of_the_front_end_and_the_codec(utterances, tmp_path):
    plain, coded = extract(utterances, [PLAIN, CODED], tmp_path / "cache", InProcess())
    assert [each for shard in coded for each in shard.utterances] == utterances

    front_end = FRONT_ENDS[PROFILES["standard"].front_end]()
    samples = soundfile.read(tmp_path / "2.wav", dtype="float32")[0][RATE:]
    parts = front_end.feed(resample(samples, RATE, front_end.sample_rate) * 32768), front_end.finish()
    statics = plain[2].load()[1] / FEATURE_SCALE
    np.testing.assert_allclose(
        statics, np.concatenate([part.statics for part in parts]), atol=1 / FEATURE_SCALE
    )
    assert np.array_equal(coded[2].load()[1], PROFILES["standard"].round_trip(statics))


def test_every_frame_of_a_take_knows_where_it_came_from(tmp_path):
    ramp = np.random.default_rng(0).standard_normal(4 * RATE) * (np.arange(4 * RATE) // 3200 % 2 + 0.02) / 10
    soundfile.write(tmp_path / "beeps.wav", ramp, RATE)
    utterances = [Utterance(name, "s", ("a",), tmp_path / "beeps.wav") for name in "abcdefgh"]
    augmentation = Augmentation(
        speed_share=1, snr=(40, 40), reverberation_share=0, fragment_share=0.5, tightness=(60, 60)
    )
    [[shard]] = extract(utterances, [Extraction(None, augmentation=augmentation)], tmp_path, InProcess())
    takes = [rows.takes() for rows in shard.load_rows()]
    assert min(map(len, takes)) == 1 and max(map(len, takes)) > 3
    for own in takes:
        statics, _, origins, _ = Rows.join(own)
        energy, phase = statics[origins < 400, -1], origins[origins < 400].clip(5) % 40
        assert np.median(energy[(phase > 23) & (phase < 35)]) > np.quantile(
            energy[(phase > 3) & (phase < 15)], 0.95
        )


def test_the_cache_follows_content_and_mends_itself(utterances, tmp_path):
    def run(items=utterances):
        return extract(items, [CODED], tmp_path / "cache", InProcess())[0]

    first = run()
    kept, damaged = first[0].path.stat().st_mtime_ns, first[1].path.read_bytes()
    first[1].path.write_bytes(damaged[:-10])
    before = (tmp_path / "2.wav").stat()
    record(tmp_path / "2.wav", seed=9)
    os.utime(tmp_path / "2.wav", ns=(before.st_atime_ns, before.st_mtime_ns))

    second = run([replace(each, words=("b",)) for each in utterances])
    assert second[0].path.stat().st_mtime_ns == kept and second[0].utterances[0].words == ("b",)
    assert second[1].path.read_bytes() == damaged
    assert not np.array_equal(second[2].load()[0], first[2].load()[0])
    assert run([replace(utterances[0], start=0.1), utterances[1]])[0].frames[0] == first[0].frames[0] - 10


def test_each_part_of_a_recipe_is_in_the_key(utterances, tmp_path):
    (tmp_path / "noises").mkdir()
    record(tmp_path / "noises/n.wav", seed=1)
    noisy = Extraction("standard", augmentation=Augmentation(noise=tmp_path / "noises"))
    recipes = [PLAIN, CODED, Extraction("low"), Extraction(None, "basic"), noisy, replace(noisy, seed=1)]
    shards = [shard for [shard] in extract(utterances[:1], recipes, tmp_path / "cache", InProcess())]
    record(tmp_path / "noises/n.wav", seed=2)
    shards += extract(utterances[:1], [noisy], tmp_path / "cache", InProcess())[0]
    assert len(set(paths(shards))) == 7


def test_bad_items_are_named_on_every_run_and_the_rest_go_on(utterances, tmp_path):
    (tmp_path / "1.wav").write_text("not audio")
    utterances[5] = replace(utterances[5], end=7)
    for _ in range(2):
        problems = []
        [shards] = extract(utterances, [CODED], tmp_path / "cache", InProcess(), problems.append)
        assert [[each.id for each in shard.utterances] for shard in shards] == [["u0", "u1"], ["u4"]]
        assert [problem.item for problem in problems] == ["u2", "u3", "u5"]
        assert "1.wav" in problems[0].cause and "overruns" in problems[2].cause


@pytest.mark.slow
def test_one_worker_and_two_write_the_same_bytes(utterances, tmp_path):
    recipe = Extraction("standard", augmentation=Augmentation(babble=tuple(utterances), babble_share=0.5))
    files = []
    for workers in (1, 2):
        with local_executor(workers) as executor:
            [shards] = extract(utterances, [recipe], tmp_path / str(workers), executor)
        files.append({path.name: path.read_bytes() for path in paths(shards)})
    assert files[0] == files[1] and len(files[0]) == 3
