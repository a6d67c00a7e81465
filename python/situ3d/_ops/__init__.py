"""The public functions and their gradient rules, in the families of include/situ3d."""
