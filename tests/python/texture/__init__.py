"""Texture lookups and mip chains."""
