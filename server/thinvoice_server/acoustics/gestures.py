"""The six articulatory features and their values, after Frankel, Wester and King. Value 0 is always silence."""

FEATURES = {
    "manner": ("silence", "approximant", "fricative", "nasal", "stop", "vowel"),
    "place": (
        "silence",
        "labial",
        "labiodental",
        "dental",
        "alveolar",
        "velar",
        "glottal",
        "high",
        "mid",
        "low",
    ),
    "voicing": ("silence", "voiced", "voiceless"),
    "rounding": ("silence", "rounded", "unrounded", "nil"),
    "front-back": ("silence", "front", "back", "nil"),
    "static": ("silence", "static", "dynamic"),
}
