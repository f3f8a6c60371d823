"""Made-up words: each is a tune of three vowel-like sounds."""

import numpy as np

FORMANTS = {"a": (800, 1300), "i": (300, 2400), "u": (320, 750), "é": (500, 1900)}
WORDS = ["aiu", "uéa", "iaé"]


def say(word, random):
    pitch, scale = random.uniform(100, 200), random.uniform(0.93, 1.07)
    parts = [np.zeros(random.integers(3000, 5000))]
    for letter in word:
        time, harmonics = np.arange(random.integers(1600, 2600)) / 16000, np.arange(pitch, 4000, pitch)
        levels = sum(1 / (1 + ((harmonics - scale * formant) / 80) ** 2) for formant in FORMANTS[letter])
        parts.append(0.05 * levels @ np.sin(2 * np.pi * np.outer(harmonics, time)))
    samples = np.concatenate([*parts, np.zeros(5000)])
    return samples + random.normal(0, 0.001, len(samples))
