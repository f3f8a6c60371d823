"""Training and evaluation: corpora, accumulators and updates, recipes."""
