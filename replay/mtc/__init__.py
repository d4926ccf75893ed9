"""The Moving Through Clutter metrics (Wang et al. 2026, arXiv:2603.05993): motion adaptation and penetration depth."""
