"""The thinvoice client."""
