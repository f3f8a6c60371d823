"""Which features depend on which, within a step."""

from thinvoice_server.acoustics.gestures import FEATURES

Edge = tuple[int, int]
"""A child and its parent."""

MANNER, PLACE, VOICING, ROUNDING, FRONT_BACK, STATIC = range(len(FEATURES))
MANUAL: tuple[Edge, ...] = (
    (PLACE, MANNER),
    (FRONT_BACK, MANNER),
    (ROUNDING, MANNER),
    (VOICING, MANNER),
    (STATIC, MANNER),
    (ROUNDING, FRONT_BACK),
    (STATIC, PLACE),
    (FRONT_BACK, PLACE),
    (ROUNDING, PLACE),
    (FRONT_BACK, VOICING),
)
"""In the order of the paper's Table 4."""
