"""The errors that users see. A message says what was wrong, where, and what to do."""


class ThinvoiceError(Exception):
    """Base of every error that is shown without a traceback."""


class InputError(ThinvoiceError):
    """Audio, packets, a grammar, a corpus or a setting cannot be used as given."""


class LimitError(ThinvoiceError):
    """An input is past a stated limit of size, nesting or rate."""


class ModelError(ThinvoiceError):
    """A model is missing or damaged, or does not accept the request's profile."""


class UnknownGrammarError(ThinvoiceError):
    """The server has no grammar with the hash that a request named; the client then sends the text."""


class AuthenticationError(ThinvoiceError):
    """The server refused the client's credentials, or the client refused the server's."""


class BusyError(ThinvoiceError):
    """The server has no room for another stream now."""


class LinkError(ThinvoiceError):
    """The server cannot be reached, or the link made no progress for too long."""
