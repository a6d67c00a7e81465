"""The checker of multi-GPU programs."""
