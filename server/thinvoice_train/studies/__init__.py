"""The three papers' comparisons, repeated on open speech with the product's own trainer and decoder."""
