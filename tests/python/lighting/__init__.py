"""Panoramas, prefiltering and environment lights."""
