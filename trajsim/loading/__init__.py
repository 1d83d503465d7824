"""Put trips onto the network: with the queue model or in SUMO, and in a user's own scenario."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
