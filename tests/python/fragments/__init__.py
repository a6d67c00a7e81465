"""Soft rasterization, its attributes and silhouettes."""
