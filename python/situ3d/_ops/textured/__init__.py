"""The fused render of a textured mesh."""
