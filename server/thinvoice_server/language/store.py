"""The language files in a model's folder. Only the lexicon must be there."""

from pathlib import Path

from thinvoice_server.language.g2p import G2P
from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.ngram import NGram
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_shared.errors import ModelError

LEXICON_FILE = "lexicon.safetensors"
G2P_FILE = "g2p.safetensors"
NGRAM_FILE = "ngram.safetensors"


def load_language(folder: Path) -> tuple[Pronouncer, NGram | None]:
    lexicon = Lexicon.load(folder / LEXICON_FILE)
    g2p = G2P.load(folder / G2P_FILE) if (folder / G2P_FILE).exists() else None
    if g2p and not g2p.phones <= set(lexicon.phones):
        raise ModelError(
            f"{folder / G2P_FILE} has phones that the lexicon lacks; they are of different models"
        )
    ngram = NGram.load(folder / NGRAM_FILE) if (folder / NGRAM_FILE).exists() else None
    return Pronouncer(lexicon, g2p), ngram


def save_language(folder: Path, pronouncer: Pronouncer, ngram: NGram | None = None) -> None:
    """Replaces the language that the folder held."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in (LEXICON_FILE, pronouncer.lexicon), (G2P_FILE, pronouncer.g2p), (NGRAM_FILE, ngram):
        if part is None:
            (folder / name).unlink(missing_ok=True)
        else:
            part.save(folder / name)
