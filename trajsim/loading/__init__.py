"""Put trips onto the network. `loading.load(trips)` takes `LoadOptions`, and gives `LinkFlows`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
