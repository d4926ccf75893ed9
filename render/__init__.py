"""Poses to pixels, and pixels to video."""
