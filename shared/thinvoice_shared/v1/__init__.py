"""Stubs generated from proto/thinvoice/v1 by scripts/stubs.py."""
