"""The fused renderer of textured meshes."""
