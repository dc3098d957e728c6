"""Figures of results. Each function returns a matplotlib `Figure`; docs/plots.md lists them.

Names are imported on first use, so that matplotlib is loaded only to draw.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
