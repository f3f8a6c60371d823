import numpy as np
import pytest

from thinvoice_shared import jit
from thinvoice_shared.codec import (
    FEATURE_SCALE,
    PACKET_FRAMES,
    PROFILES,
    DirectProfile,
    dynamics,
    entropy,
    named_profile,
    tables,
    to_fixed,
)
from thinvoice_shared.errors import InputError

SPREAD = np.array([28, 13, 11, 9, 7, 6, 5, 5, 4, 4, 4, 3, 3.7])
DIRECT = DirectProfile(np.tile(SPREAD, 3)[:, None] * [-0.8, -0.25, 0.25, 0.8])
EVERY_PROFILE = pytest.mark.parametrize("profile", [*PROFILES.values(), DIRECT], ids=lambda each: each.name)


@pytest.fixture(autouse=True)
def compiled():
    before = jit.accelerated()
    jit.accelerate()
    yield
    jit.accelerate(before)


def wandering(frames, seed=0):
    """Statics that vary about as much and as fast as those of speech."""
    noise = np.random.default_rng(seed).standard_normal((frames + 11, 13))
    window = np.hanning(12) / np.linalg.norm(np.hanning(12))
    return np.lib.stride_tricks.sliding_window_view(noise, 12, axis=0) @ window * SPREAD + 16 * np.eye(13)[12]


def payloads(profile, statics):
    padded = np.pad(statics, ((profile.margin, profile.margin), (0, 0)), "edge")
    starts = range(0, len(statics), PACKET_FRAMES)
    return [profile.encode(padded[start : start + PACKET_FRAMES + 2 * profile.margin]) for start in starts]


@EVERY_PROFILE
def test_round_trip_is_what_packets_of_any_length_decode_to(profile):
    for frames in range(1, 2 * PACKET_FRAMES + 2):
        statics = wandering(frames, seed=frames)
        coded = payloads(profile, statics)
        assert sum(map(profile.frame_count, coded)) == frames
        decoded = np.concatenate([profile.decode(payload) for payload in coded])
        assert decoded.dtype == np.int16
        np.testing.assert_array_equal(decoded, profile.round_trip(statics))


@EVERY_PROFILE
def test_the_plain_decoder_equals_the_compiled_one(profile):
    (payload,) = payloads(profile, wandering(40))
    decoded = profile.decode(payload)
    jit.accelerate(False)
    np.testing.assert_array_equal(profile.decode(payload), decoded)


@EVERY_PROFILE
def test_no_frames(profile):
    assert len(profile.round_trip(np.empty((0, 13)))) == 0
    for frames in (0, PACKET_FRAMES + 1):
        with pytest.raises(InputError, match="1 to 48 frames"):
            profile.encode(np.zeros((frames + 2 * profile.margin, 13)))


@pytest.mark.parametrize(("name", "most"), [("standard", 0.2), ("low", 0.35)])
def test_the_error_is_a_small_part_of_the_spread(name, most):
    statics = wandering(2000)
    error = (PROFILES[name].round_trip(statics) - to_fixed(statics)) / FEATURE_SCALE / SPREAD
    assert np.sqrt(np.square(error).mean()) < most


@pytest.mark.parametrize("name", PROFILES)
def test_wild_statics_still_give_a_valid_payload(name):
    statics = wandering(48) * 1e6
    np.testing.assert_array_equal(
        PROFILES[name].decode(PROFILES[name].encode(statics)), PROFILES[name].round_trip(statics)
    )


@pytest.mark.parametrize("name", PROFILES)
def test_no_payload_takes_a_sum_past_what_doubles_hold_exactly(name):
    transform = tables.built_in().profiles[name]
    for grid in transform.grids:
        levels = grid.first + entropy.MAX_VALUE * grid.further
        assert (np.abs(grid.cosines.T) @ (levels @ np.abs(transform.synthesis))).max() < 2**52


@pytest.mark.parametrize("name", PROFILES)
def test_each_distribution_is_whole_and_has_room_for_every_symbol(name):
    cumulative = tables.built_in().distributions(name).cumulative
    assert (cumulative[:, -1] == 1 << entropy.PROBABILITY_BITS).all()
    assert (np.diff(cumulative) > 0).all()


def test_the_range_coder_wastes_less_than_a_byte():
    weights, distributions = PROFILES["standard"]._entropy_model(48)
    for seed in range(50):
        values = np.random.default_rng(seed).laplace(0, seed / 10, weights.shape[:2]).astype(np.int64)
        contexts = distributions.context[entropy.estimates(values, weights)]
        frequencies = tables.built_in().frequencies["standard"][contexts, np.abs(values)]
        bits = -np.log2(frequencies / 65536).sum() - np.log2(209 / 256)
        assert bits - 8 < 8 * len(entropy.encode(48, values, weights, distributions)) < bits + 8.1


@EVERY_PROFILE
def test_fuzzed_payloads_decode_to_their_count_of_frames_or_are_refused(profile):
    random = np.random.default_rng(0)
    (good,) = payloads(profile, wandering(48))
    cases = [b"", good * 2, bytes(100_000), b"\xff" * 100_000, *(good[:cut] for cut in range(len(good)))]
    cases += [random.bytes(random.integers(1, 200)) for _ in range(3000)]
    for _ in range(3000):
        damaged = bytearray(good)
        damaged[random.integers(len(good))] ^= random.integers(1, 256)
        cases.append(bytes(damaged))
    accepted = 0
    for payload in cases:
        try:
            decoded = profile.decode(payload)
        except InputError:
            continue
        accepted += 1
        frames = profile.frame_count(payload)
        assert len(decoded) == frames
        model = profile._entropy_model(frames)
        assert entropy.encode(frames, entropy.decode(payload, *model), *model) == payload
    assert accepted < len(cases) / 5


def test_dynamics_of_a_parabola():
    time = np.arange(20.0)[:, None]
    statics, velocity, acceleration = np.hsplit(dynamics(np.tile(time**2, 13))[4:-4], 3)
    np.testing.assert_allclose(statics, np.tile(time[4:-4] ** 2, 13))
    np.testing.assert_allclose(velocity, np.tile(30 * time[4:-4], 13))  # 2 t Σ k² / 4
    np.testing.assert_allclose(acceleration, 33)  # Σ k² (3 k² - 20) / 28


def test_the_id_of_direct_follows_its_thresholds():
    assert DirectProfile(DIRECT.thresholds).id == DIRECT.id != DirectProfile(DIRECT.thresholds * 2).id


@pytest.mark.parametrize(
    "thresholds",
    [np.zeros(39), np.zeros((13, 2)), np.zeros((39, 0)), np.full((39, 2), np.nan), np.tile([1, 0], (39, 1))],
)
def test_bad_thresholds_are_refused(thresholds):
    with pytest.raises(InputError, match="direct"):
        DirectProfile(thresholds)


def test_an_unknown_profile_is_named():
    with pytest.raises(InputError, match=r"'tiny'.*standard or low"):
        named_profile("tiny")
