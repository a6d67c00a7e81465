"""Words what could not run on virtual GPUs that are backed by the CPU."""

from ._finding import Place
from ._journal import Record

CANNOT_RUN = 2  # The exit status.
NEEDS_A_GPU = "needs a real GPU, and situ3d's virtual GPUs are backed by the CPU"


def refusal_message(event: Record, place: Place | None = None) -> str:
    library = f" of `{event['library']}`" if event["library"] else ""
    return f"{event['what']}{library}{f', called at {place},' if place else ''} {NEEDS_A_GPU}"


def own_runtime_notice(event: Record) -> str:
    owner = f"`{event['library']}`" if event["library"] else "the program"
    return (
        f"{owner} has a CUDA runtime of its own, which finds no GPU. None of its kernels will run"
    )


def refusals_in(journals: list[list[Record]]) -> list[str]:
    """Each once. A process with no Python leaves only the interposer's events."""
    wordings = {"refusal": refusal_message, "own_runtime": own_runtime_notice}
    messages = [
        record.get("refused") or wordings[record["event"]](record)
        for records in journals
        for record in records
        if "refused" in record or record.get("event") in wordings
    ]
    return list(dict.fromkeys(messages))
