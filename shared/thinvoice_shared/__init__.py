"""What both ends of a link must agree on: the wire contract, the codec, errors and results."""
