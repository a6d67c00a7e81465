"""Makes upstream imports reach the drop-ins. Nothing here imports the rest of situ3d early."""
