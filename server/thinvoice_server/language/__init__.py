"""What may be said and how it sounds: grammars, n-gram models, lexicons and spelling."""
