"""Each program in tests/cases prints the values that the tracer must show."""
import json
import re
import shutil
from pathlib import Path

import pytest

from usdt_lab import BUILD, ROOT, stat_fields, wait_until

pytestmark = pytest.mark.per_machine

MODES = {"plain": ["launched", "attached", "patched"], "lld": ["launched", "attached"], "unoptimised": ["attached"],
         "wide": ["attached"]}
HEADERS = {path.stem: dict(re.findall(r"^// ([a-z0-9 ]+): (.*)$", path.read_text(), re.M))
           for path in sorted((ROOT / "tests/cases").glob("*.c"))}
# Guests launch every plain build, and run the variants and attachments that the kernel has a part in.
MODES_IN_GUESTS = {"launched": "", "patched": "fork_vfork|cold_tail",
                   "attached": "dlopen|fork|exec|constructor|several|red_zone|semaphore|thread|untouched|link"}
VARIANTS_IN_GUESTS = {"wide": "red_zone", "lld": "dlopen|fork|exec|constructor|several"}


def runs():
    for name, header in HEADERS.items():
        for variant, modes in MODES.items():
            in_guests = variant == "plain" or re.search(VARIANTS_IN_GUESTS.get(variant, "^$"), name)
            marks = [pytest.mark.host] * (not in_guests) + [pytest.mark.arm64] * ("arm64 only" in header)
            marks += [pytest.mark.x86] * ("x86 only" in header or variant == "wide")
            launches = [mode for mode in modes if mode != "attached"] or ["launched"]
            for mode in launches if "launch only" in header else modes:
                host = [pytest.mark.host] * (not re.search(MODES_IN_GUESTS[mode], name))
                yield pytest.param(name, variant, mode, marks=marks + host + [pytest.mark.x86] * (mode == "patched"),
                                   id=f"{name}-{variant}-{mode}")


def reads_its_input(pid):
    call = Path(f"/proc/{pid}/syscall").read_text().split()
    return stat_fields(pid)[0] == "S" and call[1:2] == ["0x0"]


def launched(lab, probe, *options):
    tracer = lab.start(*options, probe, "--", "./case")
    printed = tracer.process.communicate()[0].decode()
    return tracer.wait(), printed


def patched(lab, probe):
    return launched(lab, probe, "--in-process")


def attached(lab, probe):
    case = lab.target("./case")
    wait_until(lambda: reads_its_input(case.pid), "the case to wait")
    tracer = lab.trace("-F", "-p", case.pid, probe)
    case.send()
    printed = case.finish()
    return tracer.wait(), printed


@pytest.mark.parametrize("name, variant, mode", list(runs()))
def test_case(lab, name, variant, mode):
    header = HEADERS[name]
    shutil.copytree(BUILD / "tests/cases" / variant / name, lab.folder, dirs_exist_ok=True)
    tracer, printed = {"launched": launched, "attached": attached, "patched": patched}[mode](lab, header["probe"])

    wanted = [json.loads(line) for line in printed.splitlines()]
    assert wanted and tracer.totals == (len(wanted), 0, 0)
    assert tracer.gaps == []
    hits = tracer.hits
    for hit, values in zip(hits, wanted):
        for index, (argument, value) in enumerate(hit["args"].items()):
            if value is None and argument in header.get("null allowed", "").split():
                values[index] = None
    assert tracer.values == wanted
    assert not [hit["truncated"] for hit in hits if "truncated" in hit]
