"""Estimating n-gram and letter-to-sound models."""
