"""Where commands put what they make."""

from pathlib import Path

from thinvoice_shared.errors import InputError


def claim(out: Path) -> None:
    """Make sure that `out` is an empty folder."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise InputError(f"{out} is not empty, and nothing is overwritten; give another --out")
    except OSError as error:
        raise InputError(f"{out}: cannot write there: {error.strerror}") from None
