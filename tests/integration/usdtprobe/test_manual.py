"""Follows the tutorial and the reference pages' examples as a reader would, and compares what they print."""
import re
import subprocess

import pytest

from usdt_lab import BUILD, LIMIT_S, ROOT, USDTPROBE

pytestmark = pytest.mark.host

# What differs between runs, folders and compilers. The values of arguments must be as printed.
VARYING = [
    (r"^\d+\.\d{9}((?: +[a-z]\S*)+) +\d+", r"TIME\1 PID"),
    (r"\d+\.\d+[num]?s\b", "DURATION"),
    (r"(?<!\S)/\S*/", "FOLDER/"),
    (r"\d+ sites?", "SITES"),
    (r"0x0*[1-9a-f][0-9a-f]*", "ADDRESS"),
    (r"@\S+", "@LOCATION"),
    (r" +", " "),
]


def page(name):
    return (ROOT / f"docs/{name}.md").read_text()


def examples(text):
    """Each command of the console blocks, with the output that is shown below it."""
    return [example for block in re.findall(r"```console\n(.*?)```", text, re.S)
            for example in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M)]


def save_files(lab, name):
    files = dict(re.findall(r"Save this as `(.*?)`:\n\n```\w+\n(.*?)```", page(name), re.S))
    for file_name, text in files.items():
        (lab.folder / file_name).write_text(text)
    return files


def steady_lines(text):
    for pattern, replacement in VARYING:
        text = re.sub(pattern, replacement, text, flags=re.M)
    return {line.strip() for line in text.splitlines()}


def run(lab, command):
    shell = lab.spawn(["sh", "-c", command.removeprefix("sudo ")], stderr=subprocess.STDOUT,
                      env={"PATH": f"{BUILD}:/usr/bin:/bin"})
    printed = shell.communicate(timeout=LIMIT_S)[0].decode()
    assert shell.returncode == 0, f"{command}\n{printed}"
    return printed


@pytest.mark.x86
def test_the_tutorial(lab):
    assert {name.split(".")[1] for name in save_files(lab, "tutorial")} == {"c", "d", "cc", "rs"}
    steps = examples(page("tutorial"))
    assert len(steps) == page("tutorial").count("\n$ ")
    for command, shown in steps:
        assert steady_lines(run(lab, command)) == steady_lines(shown), command


@pytest.mark.parametrize("topic, command, shown", [pytest.param(name, *example, id=f"{name}{number}")
                                                   for name in ("summaries", "questions", "expressions", "signatures")
                                                   for number, example in enumerate(examples(page(name)))])
def test_reference_example(lab, topic, command, shown):
    assert " -- " in command or " list " in command, "an example must launch its own target"
    save_files(lab, topic)
    for name in "target-app", "liboperations.so":
        lab.copy(BUILD / name, f"build/{name}")
    printed = run(lab, command)
    if "--slowest" in command:  # which spans those are depends on the machine's load
        shown, printed = (re.sub(r"id=\d+", "id=N", text) for text in (shown, printed))
    assert shown and steady_lines(shown) <= steady_lines(printed)


def test_troubleshooting_quotes_messages_that_exist():
    tables = re.findall(r"^\| message \|.*\n.*\n((?:\|.*\n)+)", page("troubleshooting"), re.M)
    quotes = [quote for row in "".join(tables).splitlines() for quote in re.findall("`(.*?)`", row.split("|")[1])]
    program = USDTPROBE.read_bytes()
    assert quotes
    assert [quote for quote in quotes if not all(part.encode() in program for part in quote.split("..."))] == []
