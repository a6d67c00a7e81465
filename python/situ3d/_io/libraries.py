"""The libraries behind the file formats. Nothing else in situ3d needs them."""

import importlib
from typing import Any


def library(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = "pillow" if module.startswith("PIL") else module
        raise MissingLibrary(f"{purpose} needs `pip install {package}` ({error})") from error


class MissingLibrary(ImportError, ValueError):
    """Also a `ValueError`, which is what callers catch for a file that cannot be read."""
