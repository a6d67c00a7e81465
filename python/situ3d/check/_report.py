"""Merges the journals of a run, and writes the result."""

import json
from collections.abc import Hashable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from ._finding import KINDS, Finding
from ._journal import Record, findings_in
from ._launches import argument_note, memory_finding, stream_finding
from ._ranks import foreign_gpu_findings

_OLDEST_FULL_DRIVER = 12040


class Suppression(NamedTuple):
    kind: str
    pattern: str

    def matches(self, finding: Finding) -> bool:
        places = [f"{place.file}:{place.line}:" for place in finding.stack]
        return self.kind in ("*", finding.kind) and any(
            fnmatchcase(text, f"*{self.pattern.replace('[', '[[]')}*")
            for text in (finding.subject, *places)
        )


def parse_suppressions(text: str) -> list[Suppression]:
    """One `KIND:PATTERN`, or `@FILE` with one on each line."""
    if text.startswith("@"):
        lines = [line.strip() for line in Path(text[1:]).read_text().splitlines()]
        return [_parse_rule(line) for line in lines if line and not line.startswith("#")]
    return [_parse_rule(text)]


def _parse_rule(text: str) -> Suppression:
    kind, _, pattern = text.partition(":")
    if kind not in ("*", *KINDS) or not pattern:
        raise ValueError(
            f"must be KIND:PATTERN, where KIND is * or one of {', '.join(KINDS)}; got {text!r}"
        )
    return Suppression(kind, pattern)


class Report:
    def __init__(
        self, journals: list[list[Record]], gpus: int, suppressions: Sequence[Suppression] = ()
    ) -> None:
        events = [record for records in journals for record in records if "event" in record]
        found = [finding for records in journals for finding in findings_in(records)]
        found += [*_findings_without_python(events), *foreign_gpu_findings(journals, gpus)]
        hidden = [any(rule.matches(finding) for rule in suppressions) for finding in found]
        self.findings = _merged(f for f, hide in zip(found, hidden, strict=True) if not hide)
        self.suppressed = len({f.identity for f, hide in zip(found, hidden, strict=True) if hide})
        self.drivers = [event["driver"] for event in events if event["event"] == "first_launch"]

    def text(self, sees_launches: bool = True) -> str:
        blocks = [
            finding.message() + (f"\n  seen {finding.count} times" if finding.count > 1 else "")
            for finding in self.findings
        ]
        count = len(self.findings)
        summary = f"situ3d check: {count or 'no'} finding{'' if count == 1 else 's'}"
        if self.suppressed:
            summary += f", {self.suppressed} suppressed"
        if sees_launches and not self.drivers:
            summary += "; no kernel launch was seen"
        elif min(self.drivers, default=_OLDEST_FULL_DRIVER) < _OLDEST_FULL_DRIVER:
            summary += "; kernel arguments were not checked, which takes a CUDA 12.4 driver"
        return "".join(f"\n{block}\n" for block in blocks) + ("\n" if blocks else "") + summary

    def json(self) -> str:
        """A stored format: keys may be added, but none may change its meaning."""
        findings = [
            {
                "kind": finding.kind,
                "message": finding.message(),
                "file": finding.place.file if finding.place else None,
                "line": finding.place.line if finding.place else None,
                "count": finding.count,
            }
            for finding in self.findings
        ]
        return json.dumps({"findings": findings}, indent=2) + "\n"


def _findings_without_python(events: list[Record]) -> Iterator[Finding]:
    for event in events:
        if event["event"] in ("foreign_stream", "default_stream"):
            yield stream_finding(event, [])
        elif event["event"] == "foreign_memory":
            pointer = event["pointers"][0]
            finding = memory_finding(event, pointer, [])
            finding.notes.append(argument_note(event, pointer, None, []))
            yield finding


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    merged: dict[Hashable, Finding] = {}
    for finding in findings:
        if (first := merged.setdefault(finding.identity, finding)) is not finding:
            first.count += finding.count
    return list(merged.values())
