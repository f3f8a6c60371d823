"""Fitting a model to minutes of speech, by tuning the units of its network."""
