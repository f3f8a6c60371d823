"""Front ends: from samples to 13 static features and a speech flag every 10 ms."""

from collections.abc import Callable

from thinvoice.frontend.advanced import AdvancedAnalyser
from thinvoice.frontend.basic import BasicAnalyser
from thinvoice.frontend.edges import FrontEnd
from thinvoice.frontend.features import Features
from thinvoice.frontend.wideband import WidebandAnalyser

FRONT_ENDS: dict[str, Callable[[], FrontEnd]] = {
    "basic": lambda: FrontEnd(BasicAnalyser()),
    "advanced": lambda: FrontEnd(AdvancedAnalyser()),
    "wideband": lambda: FrontEnd(WidebandAnalyser()),
}

__all__ = ["FRONT_ENDS", "Features", "FrontEnd"]
