"""Image-based lighting."""
