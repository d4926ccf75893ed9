"""Tests that need the real Habitat-Sim, or its absence."""

import importlib.util

import pytest

_INSTALLED = importlib.util.find_spec("habitat_sim") is not None
needs_habitat = pytest.mark.skipif(not _INSTALLED, reason="Habitat-Sim is not installed; see docs/engines.md")
without_habitat = pytest.mark.skipif(_INSTALLED, reason="Habitat-Sim is installed")
