"""Soft rasterization."""
