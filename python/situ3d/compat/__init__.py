"""Drop-ins with the interfaces of other packages. docs/switching.md lists them."""

from situ3d._cli.switch import hook as _hook

__all__ = ["install"]


def install() -> None:
    """Makes later imports of those packages reach the drop-ins, as `situ3d run` does.

    Through the environment, it also holds in every Python process that this one starts.
    """
    _hook.install()
