"""Where debug data comes from, and what happens if it is missing or damaged."""
import http.server
import os
import re
import threading

import pytest

from debug_lab import install, traced_values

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
    """A debuginfod server. It serves `files`, by their build ids, and keeps the paths that were `asked`."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            path = server.files.get(self.path.removeprefix("/buildid/").removesuffix("/debuginfo"))
            body = path.read_bytes() if path else b""
            self.send_response(200 if path else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = {}, []
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def using(server, lab):
    return {"PATH": os.environ["PATH"], "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": str(lab.folder / "cache")}


@pytest.mark.parametrize("script", [
    SPLIT + "objcopy --add-gnu-debuglink=variables.debug variables",
    "objcopy --compress-debug-sections=zlib-gnu variables",
    DWZ.format("shared.dwz"),
    DWZ.format("../shared.dwz") + SPLIT + "objcopy --add-gnu-debuglink=variables.debug variables;"
    "mkdir .debug; mv variables.debug .debug",
], ids=["debug link", "zdebug", "dwz", "debug link and dwz"])
def test_beside_the_program(lab, program, script):
    lab.shell(script)
    assert traced_values(lab, VALUES, program) == VALUES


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


def test_another_builds_file_from_debuginfod_is_refused(lab, program, server):
    lab.shell(SPLIT)
    server.files = {build_id(lab, "variables"): lab.folder / "libsubject.so"}
    assert "is from another build" in lab.refusal(*ASK, status=2, env=using(server, lab))


def test_a_missing_dwz_file_is_named(lab, program):
    lab.shell(DWZ.format("shared.dwz") + "rm shared.dwz; mkfifo shared.dwz")
    assert "needs the dwz file shared.dwz" in lab.refusal(*ASK, status=2)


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
    assert re.search("the debug data of .*variables is damaged", lab.refusal(*ASK, status=2))
    assert lab.run("subject:typed", "--", program).numbers == [1]
