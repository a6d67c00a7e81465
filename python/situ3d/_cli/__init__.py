"""The `situ3d` command, with its demo and its import hook."""
