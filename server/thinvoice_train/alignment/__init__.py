"""Forced alignment: when each word and phone of a known transcript was said."""
