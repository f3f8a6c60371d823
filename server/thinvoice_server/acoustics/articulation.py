"""The articulatory network's part in decoding."""


class Articulation: ...
