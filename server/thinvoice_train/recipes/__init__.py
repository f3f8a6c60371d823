"""From corpora to a model that is ready to serve, step by step."""
