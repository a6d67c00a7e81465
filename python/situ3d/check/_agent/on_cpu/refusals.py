"""Stops a program whose foreign kernel has not run, since extensions seldom read CUDA's errors."""

from ..._finding import users_place
from ..._journal import Journal, Record
from ..._refusals import own_runtime_notice, refusal_message
from ..operands import operands
from ..patching import say_once
from ..stacks import current_stack, program_frames

pending: list[str] = []
"""What the next operator raises, before it can read memory that was never written."""


def raise_pending() -> None:
    if pending:
        message = pending[0]
        pending.clear()
        raise RuntimeError(message)


def on_refusal(journal: Journal, event: Record) -> None:
    message = refusal_message(event, users_place(current_stack()))
    journal.write(refused=message)
    pending.append(message)


def on_own_runtime(journal: Journal, event: Record) -> None:
    """Many libraries only look for a GPU, and do without. One that is given a GPU tensor cannot."""
    frame = next(program_frames(), None)
    if frame and any(operand.tensor.is_cuda for operand in operands(frame)):
        on_refusal(journal, {**event, "what": "a kernel"})
    else:
        say_once(journal, own_runtime_notice(event))
