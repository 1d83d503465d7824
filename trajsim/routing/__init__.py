"""Least-cost paths: the contraction hierarchy, hub labels, and the comparison of routes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
