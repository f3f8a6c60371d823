"""What `thinvoice inspect` shows of recordings and of models."""
