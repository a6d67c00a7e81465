"""The checker. `situ3d check` runs a whole program; `audit` needs only a module, and no GPU."""

# The modules here import nothing else of situ3d, because they are also loaded into the programs
# being checked, whose Python may not have it. See situ3d/_cli/boot/sitecustomize.py.
from ._audit import audit

__all__ = ["audit"]
