"""Wiring: each command as a typed function over the layers below."""
