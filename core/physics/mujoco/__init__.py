"""The embedded engine. It keeps the half-physics contract, but is not the paper's physics."""
