"""Makes the PyTorch of this process compute on the CPU, or says why it cannot."""

import os
import sys
from typing import NoReturn

import torch

from ..._journal import Journal
from ..._refusals import CANNOT_RUN
from ..patching import after_import, say

# The stand-in knows how these versions of CUDA lay out their structs.
_KNOWN_CUDA = ("12", "13")


def install(journal: Journal) -> None:
    if torch.version.cuda is None:
        _stop(
            "has no CUDA code, which they need even with no GPU. Install the ordinary build "
            "from PyPI: pip install --force-reinstall torch"
        )
    if not hasattr(torch.library, "get_kernel"):
        _stop("is older than 2.9, which they need. Upgrade it: pip install --upgrade torch")
    if torch.version.cuda.partition(".")[0] not in _KNOWN_CUDA:
        _stop(f"is built for CUDA {torch.version.cuda}, and they need a build for CUDA 12 or 13")
    try:
        from . import features, registration

        registration.install_twins("aten")
        registration.install_attention()
        features.adapt(journal)
    except Exception as error:
        _stop(f"differs from the versions that situ3d knows ({error!r}). Try a later situ3d")
    after_import("torchvision", lambda: registration.install_twins("torchvision"))


def _stop(reason: str) -> NoReturn:
    """At once, because a program may guard its `import torch` against anything."""
    say(f"virtual GPUs cannot be backed by the CPU here. PyTorch {torch.__version__} {reason}")
    sys.stdout.flush()
    os._exit(CANNOT_RUN)
