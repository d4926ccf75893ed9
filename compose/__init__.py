"""Reasoning videos and the review page."""
