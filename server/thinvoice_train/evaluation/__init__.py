"""Error rates, bit rate and speed, through the real encoder and decoder.

The three steps stand apart, so that settings can be tuned by encoding once and decoding many times:

    encoded = encode(read_corpus(folder), model.codec("standard"))
    decoded = decode(encoded, model, compile_language(model, grammar))
    print(score(decoded).word_errors, payload_rate(encoded))
"""

from thinvoice_train.evaluation.conditions import Conditions
from thinvoice_train.evaluation.decoding import decode
from thinvoice_train.evaluation.encoding import Encoded, encode, payload_rate
from thinvoice_train.evaluation.scoring import Decoded, Rate, Scores, score

__all__ = ["Conditions", "Decoded", "Encoded", "Rate", "Scores", "decode", "encode", "payload_rate", "score"]
