"""Hard rasterization, interpolation and antialiasing."""
