"""The checker's journals, ranks and reports, with no GPU."""

import json

import pytest

from situ3d.check._finding import Finding, Note, Place
from situ3d.check._journal import Journal, read_journals
from situ3d.check._launches import split_signature
from situ3d.check._report import Report, parse_suppressions

LIBRARY = Place("/env/site-packages/lib/ops.py", 70, True)


def finding(line=3, subject="splat", file="/project/train.py"):
    return Finding("foreign-memory", "it broke", [LIBRARY, Place(file, line)], "mend it.", subject)


def report(folder, *rules):
    return Report(read_journals(folder), 4, [r for rule in rules for r in parse_suppressions(rule)])


def test_findings_are_counted_once_across_processes(tmp_path):
    first, second = Journal(tmp_path), Journal(tmp_path)
    for journal, line in ((first, 3), (first, 3), (second, 9), (second, 3)):
        journal.add(finding(line))
    second.recount(second.add(finding(20)), -1)
    with max(tmp_path.iterdir()).open("a") as killed:
        killed.write('{"count": 0, "b')
    assert [(f.place.line, f.count) for f in report(tmp_path).findings] == [(3, 3), (9, 1)]
    assert [first.is_first_to("speak"), second.is_first_to("speak")] == [True, False]


def test_the_text_and_the_stored_format(tmp_path, monkeypatch):
    """Keys may be added to the JSON. These must stay."""
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "train.py"
    script.write_text("x = make()\ndef step():\n    warp(x)\nstep()\n")
    found = finding(file=str(script))
    found.stack.append(Place(str(script), 4))
    found.notes.append(Note("allocated here", [Place(str(script), 1)]))
    journal = Journal(tmp_path)
    journal.write(event="first_launch", driver=13000)
    journal.add(found)
    journal.add(found)
    message = """\
train.py:3: error: it broke [foreign-memory]
    warp(x)
  inside /env/site-packages/lib/ops.py:70
  reached from train.py:4: step()
train.py:1: note: allocated here
    x = make()
  fix: mend it."""
    assert report(tmp_path).text() == f"\n{message}\n  seen 2 times\n\nsitu3d check: 1 finding"
    stored = {"kind": "foreign-memory", "message": message, "file": str(script), "line": 3}
    assert json.loads(report(tmp_path).json()) == {"findings": [{**stored, "count": 2}]}


def test_a_clean_report_says_what_it_could_not_check(tmp_path):
    assert report(tmp_path).text().endswith("no findings; no kernel launch was seen")
    Journal(tmp_path).write(event="first_launch", driver=12020)
    assert "kernel arguments were not checked" in report(tmp_path).text()


@pytest.mark.parametrize(
    ("rule", "hides"),
    [
        ("foreign-memory:maps[2]", True),
        ("*:site-packages/lib/", True),
        ("*:project/*.py:3:", True),
        ("*:train.py:30:", False),
        ("left-behind:maps", False),
    ],
)
def test_suppressions(tmp_path, rule, hides):
    Journal(tmp_path).add(finding(subject="light.maps[2]"))
    (tmp_path / "known.txt").write_text(f"# Reported upstream\n\n{rule}\n")
    for given in (rule, f"@{tmp_path}/known.txt"):
        result = report(tmp_path, given)
        assert (len(result.findings), result.suppressed) == (1 - hides, hides)


def test_a_program_without_python_is_reported_without_lines(tmp_path):
    pointer = {"argument": 1, "size": 8, "offset": 0, "owner": 2}
    Journal(tmp_path).write(
        event="foreign_memory",
        kernel="void scale<2>(int, float*)",
        library="",
        device=0,
        has_own_memory=0,
        pointers=[pointer],
    )
    (found,) = json.loads(report(tmp_path).json())["findings"]
    assert (found["file"], found["line"]) == (None, None)
    assert "argument 2 (`float*`) points to memory on cuda:2" in found["message"]


@pytest.mark.parametrize(
    ("signature", "name", "types"),
    [
        ("softsplat_out", "softsplat_out", []),
        ("tick()", "tick", []),
        (
            "void (anonymous namespace)::k<f()::{lambda(int)#1}>(Pair<int, 2>, void (*)(int, int))",
            "k<f()::{lambda(int)#1}>",
            ["Pair<int, 2>", "void (*)(int, int)"],
        ),
    ],
)
def test_signatures_are_split(signature, name, types):
    assert split_signature(signature) == (name, types)


def rank(number, contexts, size=2, job="29500", **chosen):
    return [
        {"rank": number, "size": size, "job": job, "usual_gpu": str(number)},
        *({"chosen_gpu": str(gpu), "through": way} for way, gpu in chosen.items()),
        *({"context_on": str(gpu), "stack": [["/a.py", 10 * number + gpu]]} for gpu in contexts),
    ]


@pytest.mark.parametrize(
    ("journals", "lines"),
    [
        ([rank(0, [0]), rank(1, [1])], []),
        ([rank(0, [1]), rank(1, [2])], []),
        ([rank(0, [0]), rank(1, [0, 1])], [10]),
        ([rank(0, [0, 1, 2, 3]), rank(1, [1])], [1]),
        ([rank(0, [2], set_device=2), rank(1, [0], set_device=0)], []),
        ([rank(0, [0, 1], ddp=0), rank(1, [2, 3], ddp=2)], []),
        ([rank(0, [0], ddp=0), rank(1, [0], ddp=0)], [10]),
        ([rank(0, [0], size=8, ddp=0), rank(4, [0], size=8, ddp=0)], []),
        ([rank(0, [0]), rank(1, [0], job="other")], []),
        ([rank(0, [0]), rank(1, [1]), rank(1, [0])], [10]),
    ],
)
def test_whose_gpu_is_whose(journals, lines):
    assert [found.place.line for found in Report(journals, 4).findings] == lines
