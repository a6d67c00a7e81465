"""Searching, sampling and grouping point clouds."""
