"""Record a humanoid rollout once; replay, verify, score, render and review it as often as needed."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
