"""The geometry of 6D pose estimation."""
