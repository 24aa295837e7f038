"""--listen: its address, its clients, and the output beside it."""
import contextlib
import os
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from metrics_lab import ANY_PORT, REQUEST, Exporter, family, question_file, serve
from usdt_lab import HIT, assert_untouched, children, wait_until

pytestmark = pytest.mark.host
TICK = "demo:tick(long n)"
# A network namespace of its own, where nothing leaves the machine and every port is free.
ISOLATED = ["unshare", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh"]


def hits(exporter):
    return sum(family(exporter.scrape(), "usdtprobe_hits_total").values())


def read_to_the_end(client):
    received = b""
    with client, contextlib.suppress(ConnectionResetError):
        while more := client.recv(1 << 16):
            received += more
    return received


def sockets_of(pid):
    found = set()
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.add(os.readlink(fd))
    return {name for name in found if name.startswith("socket:")}


def listening_addresses(pid):
    listed = subprocess.check_output(["nsenter", f"--net=/proc/{pid}/ns/net", "ss", "-Hltn"], text=True)
    return sorted(line.split()[3] for line in listed.splitlines())


def test_each_scrape_has_every_hit_before_it(lab):
    puppet = lab.puppet()
    exporter = serve(lab, "count", "-p", puppet.pid, HIT)
    for count in range(5):
        assert hits(exporter) == count
        puppet.do("hit")
    assert exporter.tracer.stop().totals == (5, 0, 0) and exporter.tracer.out == ""


@pytest.mark.parametrize("address, listening", [
    ("127.0.0.2:9464", ["127.0.0.2:9464"]), ("[127.0.0.1]:9464", ["127.0.0.1:9464"]), ("[::1]:9464", ["[::1]:9464"]),
    ("0.0.0.0:9464", ["0.0.0.0:9464"]), ("[::]:9464", ["[::]:9464"]), ("both.test:9464", ["127.0.0.3:9464", "[::1]:9464"])])
def test_it_listens_only_where_it_is_told(lab, address, listening):
    hosts = lab.folder / "hosts"
    hosts.write_text("127.0.0.3 both.test\n::1 both.test\n127.0.0.3 again both.test\n2001:db8::1 both.test\n")
    with_hosts = ["unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /etc/hosts; exec "$@"', hosts]
    tracer = serve(lab, "count", "-p", lab.puppet().pid, HIT, address=address, under=[*ISOLATED, *with_hosts],
                   env={**os.environ, "RESOLV_MULTI": "on"}).tracer
    assert listening_addresses(tracer.process.pid) == listening
    assert sorted(re.findall(r"serving http://(\S+)/metrics", tracer.err)) == listening


@pytest.mark.parametrize("address, status, message", [
    *((address, 2, "HOST:PORT") for address in ["9464", ":9464", "localhost", "localhost:", "::1:9464", "[::1]", "[]:1",
                                                "localhost:http", "localhost:-1", "http://localhost:9464", ""]),
    ("localhost:65536", 2, "0 to 65535"), ("192.0.2.1:9464", 1, "an address of this machine")])
def test_a_bad_address_is_refused(lab, address, status, message):
    puppet = lab.puppet()
    assert message in lab.refusal("count", "--listen", address, "-p", puppet.pid, HIT, status=status, under=ISOLATED)
    assert_untouched(puppet)


def test_a_busy_address_is_refused_before_the_command_runs(lab):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        assert "choose another port" in lab.refusal("count", "--listen", address, HIT, "--", "touch", "ran")
    assert not (lab.folder / "ran").exists()


@pytest.mark.parametrize("words, message", [
    (["trace", "--listen", ANY_PORT], "--listen is for"), (["top", "--listen", ANY_PORT], "--listen is for"),
    (["count", "--expire", "1m"], "--expire is for"), (["count", "--listen", ANY_PORT, "--listen", ANY_PORT], "twice")])
def test_options_that_do_not_fit(lab, words, message):
    assert message in lab.refusal(*words, "-p", lab.puppet().pid, HIT, status=2)


def test_the_port_is_free_as_soon_as_the_run_ends(lab):
    puppet = lab.puppet()
    first = serve(lab, "count", "-p", puppet.pid, HIT, address="127.0.0.77:0")
    with first.connect():
        first.scrape()
        first.tracer.stop()
        assert hits(serve(lab, "count", "-p", puppet.pid, HIT, address="%s:%d" % first.addresses[0])) == 0


def test_a_launched_command_has_no_socket(lab):
    tracer, puppet = lab.launch("count", "--listen", ANY_PORT, HIT, "--", lab.program)
    puppet.do("hit")
    assert hits(Exporter(tracer.wait_armed())) == 1
    assert puppet.pid in children(tracer.process.pid) and sockets_of(puppet.pid) == set()


def test_other_requests(lab):
    exporter = serve(lab, "count", "-p", lab.puppet().pid, HIT)
    assert exporter.request(path="/metrics?a=b")[:2] == (200, "text/plain; version=0.0.4; charset=utf-8")
    assert exporter.request(path="/")[0] == 404 and exporter.request("DELETE")[0] in (405, 501)
    assert read_to_the_end(exporter.connect(b"HEAD /metrics HTTP/1.1\r\n\r\n")).endswith(b"\r\n\r\n")
    assert b" 400 " in read_to_the_end(exporter.connect(b"nonsense\r\n\r\n"))
    assert read_to_the_end(exporter.connect(REQUEST * 3)).count(b"200 OK") == 1
    half_closed = exporter.connect(REQUEST)
    half_closed.shutdown(socket.SHUT_WR)
    assert b"usdtprobe_lost_total" in read_to_the_end(half_closed)
    exporter.connect(REQUEST).close()
    assert hits(exporter) == 0 and len(exporter.tracer.err.splitlines()) == 2


@pytest.mark.parametrize("start, piece", [
    (b"GET /", b"a"), (b"GET /metrics HTTP/1.1\r\n", b"a: b\r\n"),
    (b"GET /metrics HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n", b"a"),
    (b"GET /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", b"0")], ids=["path", "headers", "body", "chunk"])
def test_an_endless_request_is_cut_off(lab, start, piece):
    exporter = serve(lab, "count", "-p", lab.puppet().pid, HIT)
    with exporter.connect(start) as client, pytest.raises(ConnectionError):
        for _ in range(512):
            client.sendall(piece * 65536)
    assert hits(exporter) == 0


@pytest.mark.parametrize("first_bytes", [b"", b"GET /met", REQUEST], ids=["silent", "unfinished", "not reading"])
def test_a_crowd_of_clients_keeps_out_neither_hits_nor_a_scrape(lab, first_bytes):
    puppet = lab.puppet()
    # With this limit there is room for 32 clients. A page is larger than a socket's buffers.
    exporter = serve(lab, "count", "--by", "n", "-p", puppet.pid, TICK, under=["prlimit", "--nofile=256"])
    puppet.do("ticks", 20000)
    with contextlib.ExitStack() as crowd:
        for _ in range(100):
            crowd.enter_context(exporter.connect(first_bytes))
        puppet.do("ticks", 20000)
        assert hits(exporter) == 40000
        assert len(sockets_of(exporter.tracer.process.pid)) < 40
        assert exporter.tracer.stop().totals == (40000, 0, 0)


def test_many_scrapes_at_once(lab):
    puppet = lab.puppet()
    exporter = serve(lab, "count", "-p", puppet.pid, HIT)
    puppet.do("hit")
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(hits, [exporter] * 60)) == [1] * 60


def test_a_stalled_output_gives_the_last_totals_and_their_age(lab):
    puppet = lab.puppet()
    questions = question_file(lab, f"hits: count '{HIT}'", f"ticks: trace '{TICK}'")
    exporter = serve(lab, "run", questions, "-p", puppet.pid, stdout=subprocess.PIPE)
    puppet.do("hit")
    assert hits(exporter) == 1
    puppet.do("ticks", 20000)
    wait_until(lambda: exporter.scrape()["usdtprobe_snapshot_age_seconds"] >= 1, "the output to stall")
    puppet.do("hit")
    assert hits(exporter) == 1
    lab.spawn(["cat"], stdin=exporter.tracer.process.stdout, stdout=subprocess.DEVNULL)
    wait_until(lambda: hits(exporter) == 2 and exporter.scrape()["usdtprobe_ticks_total"] == 20000, "fresh totals")


def test_only_streamed_hits_go_to_stdout(lab):
    puppet = lab.puppet()
    exporter = serve(lab, "run", question_file(lab, f"counted: count '{HIT}'", f"shown: trace '{HIT}'"), "-p", puppet.pid)
    puppet.do("hit", 7, "seven")
    heading, line = exporter.tracer.stop().out.splitlines()
    assert "PROBE" in heading and "shown" in line and 'n=7 text="seven"' in line


def test_a_terminal_gets_no_live_screen(lab):
    puppet, (screen, terminal) = lab.puppet(), os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb", buffering=0) as written:
        exporter = serve(lab, "run", question_file(lab, f"hits: count '{HIT}'"), "-p", puppet.pid, stdout=written,
                         env={**os.environ, "TERM": "xterm"})
        assert hits(exporter) == 0
        exporter.tracer.stop()
        written.write(b"end")
        assert shown.read(4096) == b"end"


@pytest.mark.parametrize("words", [["count", "--top", 2], ["hist", "--of", "n"]], ids=lambda words: words[0])
@pytest.mark.parametrize("form", ["text", "json", "prometheus"])
def test_scrapes_leave_the_output_as_it_would_be(lab, words, form):
    puppet = lab.puppet()
    words = [*words, "--by", "text", "-p", puppet.pid, HIT]
    plain, exporter = lab.trace(*words, form=form), serve(lab, *words, form=form)
    for n, text in enumerate("abacab"):
        puppet.do("hit", n, text)
        exporter.scrape()
    outputs = [re.sub(r'"(\w+_ns|anchors?)":(\d+|\[.*?\])', "", tracer.stop().out) for tracer in (plain, exporter.tracer)]
    assert outputs[0] == outputs[1] != ""


def test_served_totals_grow_while_intervals_start_afresh(lab):
    puppet = lab.puppet()
    exporter = serve(lab, "count", "-i", "30ms", "--by", "text", "-p", puppet.pid, HIT, form="json")
    for count in 1, 2, 3:
        puppet.do("hit", 0, "a")
        assert hits(exporter) == count
        wait_until(lambda: len(exporter.tracer.rows) == count, "the interval")
    assert [row["count"] for row in exporter.tracer.stop().rows] == [1, 1, 1]
