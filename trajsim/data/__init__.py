"""Traces, trips and days, and the files that they are stored in or exported to."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
