"""Stops a program whose kernel has not run, before it reads memory that was never written.

Extensions seldom read CUDA's errors, and in a few places PyTorch does not either.
"""

import ctypes

from ..._finding import users_place
from ..._journal import Journal, Record
from ..._refusals import own_runtime_notice, refusal_message
from .. import native
from ..operands import operands
from ..patching import say_once
from ..stacks import current_stack, program_frames

_NOT_SUPPORTED = 801
# It keeps the GIL, which is quicker. On real GPUs there is nothing to ask.
_last_error = ctypes.PyDLL(None).cudaPeekAtLastError if native.is_on_cpu() else lambda: 0
_of_extensions: list[str] = []  # They may have read the error, and gone on all the same.


def raise_unheeded() -> None:
    if _of_extensions or _last_error() == _NOT_SUPPORTED:
        messages = [*_of_extensions, native.take_last_error()]
        _of_extensions.clear()
        raise RuntimeError(messages[0])


def on_refusal(journal: Journal, event: Record) -> None:
    message = refusal_message(event, users_place(current_stack()))
    journal.write(refused=message)
    _of_extensions.append(message)


def on_own_runtime(journal: Journal, event: Record) -> None:
    """Many libraries only look for a GPU, and do without. One that is given a GPU tensor cannot."""
    frame = next(program_frames(), None)
    if frame and any(operand.tensor.is_cuda for operand in operands(frame)):
        on_refusal(journal, {**event, "what": "a kernel"})
    else:
        say_once(journal, own_runtime_notice(event))
