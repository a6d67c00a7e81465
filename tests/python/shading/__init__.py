"""Vertex normals, Phong shading and blending."""
