"""Integrity checks and bitwise forward replay."""
