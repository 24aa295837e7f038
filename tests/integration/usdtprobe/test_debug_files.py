"""Where debug data comes from, and what happens if it is missing or damaged."""
import http.server
import os
import re
import subprocess
import threading

import pytest

from debug_lab import SOURCES, install, traced_values
from usdt_lab import Target, wait_until

pytestmark = pytest.mark.host

VALUES = {"subject:members": {"item->next->name": "second", "secret->code": 1234}}
ASK = ["--print", "item->name", "subject:members", "--", "./variables"]
SPLIT = "objcopy --only-keep-debug variables variables.debug; strip variables;"
DWZ = "cp variables twin; dwz -m shared.dwz -M {} variables twin;"


@pytest.fixture
def program(lab):
    return install(lab, "gcc-O2", "variables")


def build_id(lab, name):
    return re.search(r"Build ID: (\w+)", lab.shell(f"readelf -n {name}"))[1]


@pytest.fixture
def server():
    """A debuginfod server. It serves `files`, by their build ids, and keeps the paths that were `asked`.

    It sends a file only while `is_open` is set."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            path = server.files.get(self.path.removeprefix("/buildid/").removesuffix("/debuginfo"))
            if path:
                server.is_open.wait()
            body = path.read_bytes() if path else b""
            self.send_response(200 if path else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.is_open = {}, [], threading.Event()
        server.is_open.set()
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.is_open.set()
        server.shutdown()
        thread.join()


def using(server, lab):
    return {"PATH": os.environ["PATH"], "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": str(lab.folder / "cache")}


@pytest.mark.parametrize("script", [
    SPLIT + "objcopy --add-gnu-debuglink=variables.debug variables",
    "objcopy --compress-debug-sections=zlib-gnu variables",
    "objcopy --compress-debug-sections=zstd variables",
    DWZ.format("shared.dwz"),
    DWZ.format("../shared.dwz") + SPLIT + "objcopy --add-gnu-debuglink=variables.debug variables;"
    "mkdir .debug; mv variables.debug .debug",
], ids=["debug link", "zdebug", "zstd", "dwz", "debug link and dwz"])
def test_beside_the_program(lab, program, script):
    lab.shell(script)
    assert traced_values(lab, VALUES, program) == VALUES


@pytest.mark.alone
def test_by_build_id_in_the_targets_mount_namespace(lab, program):
    lab.shell(DWZ.format("/usr/lib/debug/.dwz/shared") + SPLIT)
    inside, _ = lab.namespace("--pid")
    identity = build_id(lab, "variables")
    lab.shell(f"""mount -t tmpfs none /usr/lib/debug; mkdir -p /usr/lib/debug/.dwz /usr/lib/debug/.build-id/{identity[:2]}
        mv shared.dwz /usr/lib/debug/.dwz/shared; mv variables.debug /usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug
        """, under=inside)
    assert "has no debug data" in lab.refusal(*ASK, status=2)
    target = lab.target(*inside, "sh", "-c", "echo; read line; ./variables")
    target.read_line()
    tracer = lab.trace("-F", "--wait", "-p", target.pid, *ASK[:3])
    target.send()
    target.finish()
    assert tracer.wait().values == [["first"]]


def test_from_debuginfod(lab, program, server):
    lab.shell(DWZ.format("/nowhere/shared") + SPLIT)
    server.files = {build_id(lab, name): lab.folder / name for name in ("variables.debug", "shared.dwz")}
    assert lab.run("count", "subject:members", "--", program, env=using(server, lab)).totals == (1, 0, 0)
    assert server.asked == []
    for _ in range(2):
        assert traced_values(lab, VALUES, program, env=using(server, lab)) == VALUES
        assert len(server.asked) == 2


def serve_library(lab, server):
    lab.shell("objcopy --only-keep-debug libsubject.so library.debug; strip libsubject.so")
    server.files = {build_id(lab, "library.debug"): lab.folder / "library.debug"}


def load_while_server_is_silent(lab, server, *words):
    """Returns once the target has called the library, whose debug file the server holds back."""
    lab.shell(f"gcc -o loader {SOURCES}/loader.c")
    serve_library(lab, server)
    server.is_open.clear()
    tracer = lab.start(*words, "--", "./loader", "./libsubject.so", env=using(server, lab), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    target = Target(tracer.process)
    assert target.read_line() == "called"
    return tracer, target


def test_a_library_that_a_launch_starts_with_is_downloaded_first(lab, program, server):
    serve_library(lab, server)
    values = {"subject:library": {"private_per_thread": 31}}
    assert traced_values(lab, values, program, env=using(server, lab)) == values


@pytest.mark.parametrize("probe", ["subject:library", "func:use_library"])
def test_a_target_runs_on_during_a_download_which_is_a_gap(lab, program, server, probe):
    tracer, target = load_while_server_is_silent(lab, server, "--print", "library_level + 7", probe)
    server.is_open.set()
    wait_until(lambda: target.send() or target.read_line() and tracer.hits, "a hit")
    target.finish()
    assert set(tracer.wait().numbers) == {7} and tracer.gaps == [("libsubject.so", "downloading")]


def test_a_run_may_end_during_a_download(lab, program, server):
    tracer, target = load_while_server_is_silent(lab, server, "--print", "library_level", "subject:library")
    target.finish()
    assert tracer.wait().gaps == [("libsubject.so", "downloading")]


def test_another_builds_file_from_debuginfod_is_refused(lab, program, server):
    lab.shell(SPLIT)
    server.files = {build_id(lab, "variables"): lab.folder / "libsubject.so"}
    assert "is from another build" in lab.refusal(*ASK, status=2, env=using(server, lab))


def test_a_missing_dwz_file_is_named(lab, program):
    lab.shell(DWZ.format("shared.dwz") + "rm shared.dwz; mkfifo shared.dwz")
    assert "needs the dwz file shared.dwz" in lab.refusal(*ASK, status=1)


def test_symbols_serve_without_dwarf(lab, program):
    lab.shell("strip --strip-debug variables; strip libsubject.so")
    values = {"subject:globals": {"(int)shared_count": 40, "(long)per_thread": 15, "((short *)&primes)[3]": 7},
              "subject:library": {"(int)library_level": 42, "(int)library_per_thread": 62}}
    assert traced_values(lab, values, program) == values


def test_gnu_debugdata_names_functions(lab, program):
    lab.shell(SPLIT + "strip --strip-debug variables.debug; xz variables.debug;"
              "objcopy --add-section .gnu_debugdata=variables.debug.xz variables")
    assert traced_values(lab, {"func:computed": ["(int)arg0"]}, program) == {"func:computed": {"(int)arg0": 30}}


def test_split_dwarf_is_named(lab):
    (lab.folder / "main.c").write_text("#include <sys/sdt.h>\nint main(int count) { STAP_PROBE(t, p); }\n")
    lab.shell("gcc -g -gsplit-dwarf -o main main.c")
    assert "without -gsplit-dwarf" in lab.refusal("--print", "count", "t:p", "--", "./main", status=2)


def test_damage_stops_only_the_questions_that_need_the_data(lab, program):
    (lab.folder / "junk").write_bytes(b"\x01\x11\x01\x00\x00\x00")
    lab.shell("objcopy --update-section .debug_abbrev=junk variables")
    assert re.search("the debug data of .*variables is damaged", lab.refusal(*ASK, status=1))
    assert lab.run("subject:typed", "--", program).numbers == [1]


# Abbreviations: 1 unit, 2 function, 3 block, 4 variable, 5 typedef, 6 struct, 7 member, 8 base type,
# 9 function with a list of ranges.
HANDWRITTEN = """
    .text; .globl main; main: nop; xor %eax, %eax; ret; end:
    .section .note.stapsdt, "", @note; .long 8, 29, 3; .asciz "stapsdt"; .quad main, 0, 0; .asciz "t", "p", ""; .balign 4
    .section .note.GNU-stack, ""
    .section .debug_abbrev
    .byte 1, 0x11, 1, 0x11, 1, 0x12, 1, 0, 0,  2, 0x2e, 1, 0x11, 1, 0x12, 1, 0, 0,  3, 0x0b, 1, 0, 0
    .byte 4, 0x34, 0, 3, 8, 0x49, 0x13, 2, 0x0a, 0, 0,  5, 0x16, 0, 0x49, 0x13, 0, 0,  6, 0x13, 1, 0x0b, 0x0b, 0, 0
    .byte 7, 0x0d, 0, 3, 8, 0x49, 0x13, 0, 0,  8, 0x24, 0, 0x0b, 0x0b, 0x3e, 0x0b, 0, 0
    .byte 9, 0x2e, 0, 0x55, 0x17, 0, 0; {abbreviations}; .byte 0
    .section .debug_info
    unit: .long last - unit - 4; .short 4; .long 0; .byte 8,  1; .quad main, end
    type: {type}
    .byte 2; .quad main, end
    .byte 4; .asciz "v"; .long type - unit; .byte 2f - 1f; 1: .byte {location}; 2:
    {more}
    .byte 0, 0; last:
    {after}
"""


def handwritten(lab, type=".byte 8, 4, 5", location="0x35, 0x9f", more="", abbreviations="", after=""):
    """Builds a program whose variable v is by default the int 5. Returns the words that print it."""
    (lab.folder / "odd.s").write_text(HANDWRITTEN.format(type=type, location=location, more=more,
                                                         abbreviations=abbreviations, after=after))
    lab.shell("gcc -no-pie -gz -o odd odd.s")
    return ["--print", "v", "t:p", "--", "./odd"]


@pytest.mark.x86
@pytest.mark.parametrize("parts, complaint", [
    ({"type": ".byte 5; .long type - unit"}, "a type is made of itself"),
    ({"type": '.byte 6, 8, 7; .asciz "m"; .long type - unit; .byte 0'}, "contains itself"),
    ({"more": ".fill 1000000, 1, 3; .fill 1000000, 1, 0"}, "nested too deeply"),
    ({"more": ".byte 99"}, "is damaged"),
    ({"abbreviations": ".fill 100000, 5, 0x340a"}, "a table of abbreviations is too large"),
    ({"abbreviations": ".byte 10, 0x34, 0; .fill 100000, 2, 0x193f; .short 0"}, "a table of abbreviations is too large"),
    ({"abbreviations": ".fill 60000, 5, 0x340a", "after": ".rept 1000; .long 8; .short 4; .long 0; .byte 8, 0; .endr"},
     "its units have too many abbreviations"),
    ({"more": ".fill 10000, 5, 9", "after": ".section .debug_ranges; .fill 200000, 8, 1; .quad 0, 0"}, "too many ranges"),
    ({"after": ".section .debug_line; .fill 8000000, 1, 0x21"}, "an impossible size"),
], ids=["typedef", "struct", "nesting", "abbreviation", "table", "attributes", "shared table", "shared ranges", "lines"])
def test_malformed_entries_are_refused(lab, parts, complaint):
    assert re.search(complaint, lab.refusal(*handwritten(lab, **parts), status=1))


@pytest.mark.x86
@pytest.mark.parametrize("location, value", [
    ("0x35, 0x39, 0x14, 0x14, 0x2d, 0x28, 1, 0, 0x16, 0x13, 0x9f", 5),
    ("0x35, 0x1f, 0x19, 0x33, 0x24, 0x9f", 40),
    ("0x31, 0x9f, 0x93, 1, 0x32, 0x9f, 0x93, 3", 0x201),
    ("0x31, 0x9f, 0x93, 1, 0x93, 3", None),
    ("0x35, 0x2f, 0xfd, 0xff", None),
    ("0x22, 0x9f", None),
    ("0x70, 0" + ", 0x12, 0x1e" * 100 + ", 0x9f", None),
], ids=["minimum", "absolute", "pieces", "missing piece", "loop", "empty stack", "huge"])
def test_a_location_is_computed_or_else_unknown(lab, location, value):
    assert lab.run(*handwritten(lab, location=location)).values == [[value]]
