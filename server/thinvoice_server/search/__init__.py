"""From state costs to words: decoding graphs, the beam search, and when and how surely an utterance ends."""
