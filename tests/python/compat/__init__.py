"""The drop-ins for other packages."""
