"""Depth normals, voting and rigid fits."""
