"""Bayesian models of how people learn causes."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi are imported on first use, so that a quick question never waits for pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
