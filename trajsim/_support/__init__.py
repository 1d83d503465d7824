"""Files, time, options, reports, progress and threads. Nothing here is about traffic."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
