"""Splatting, warping and pictures of flow."""
