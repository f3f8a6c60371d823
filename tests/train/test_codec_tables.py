import numpy as np
from scipy.signal import lfilter

from thinvoice_shared.codec import FEATURE_SCALE, PROFILES
from thinvoice_shared.codec.tables import Tables
from thinvoice_shared.codec.transform import TransformProfile
from thinvoice_train.codec_tables import Design, fit, speech_packets


def test_tables_fitted_to_a_source_code_it_better_than_those_for_speech(tmp_path):
    random = np.random.default_rng(0)
    sources = lfilter([1], [1, -1.6, 0.68], random.standard_normal((12_000, 3)), axis=0)
    statics = sources @ random.standard_normal((3, 13)) + 0.3 * random.standard_normal((12_000, 13))
    seen, unseen = statics[:9600], statics[9600:]
    packets = speech_packets([seen], [np.ones(len(seen), bool)])
    fit(packets, "wideband", 7, {"own": Design(step=5, highest_frequency=22)}).write(tmp_path / "tables.json")
    own = TransformProfile("own", Tables.read(tmp_path / "tables.json"))
    assert own.id == "own-7"

    def size_and_error(profile):
        payloads = [profile.encode(packet) for packet in unseen.reshape(-1, 48, 13)]
        decoded = np.concatenate([profile.decode(payload) for payload in payloads]) / FEATURE_SCALE
        return np.array([sum(map(len, payloads)), np.square(decoded - unseen).mean()])

    assert (size_and_error(own) < size_and_error(PROFILES["standard"])).all()
