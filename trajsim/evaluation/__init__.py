"""How real a model's trips are: metrics, baselines, the utility study and the report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["maps"])
