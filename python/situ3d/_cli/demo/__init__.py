"""`situ3d demo`: material recovery by inverse rendering."""
