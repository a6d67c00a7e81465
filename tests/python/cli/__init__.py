"""The `situ3d` command, apart from the checker."""
