"""Structs from a provider file on a stripped program, and the functions that format values."""
import json
from pathlib import Path

import pytest

from usdt_lab import PROGRAMS

DECLARATIONS = Path(__file__).parent / "programs/kitchen.d"
FIRST = {"id": 1, "guest": "ann", "table": "patio", "course": 1, "extras": 5, "price": 1.25, "minutes": [5, 10],
         "note": "no nuts"}
FORMATS = "at=sockaddr(peer),by=sym(cook),past=sym(cook + 2),hex=hex(order->extras * 4),why=errno(order->minutes[0])"
FORMATTED = {"at": "127.0.0.1:8080", "by": "cook", "past": "cook+0x2", "hex": "0x14", "why": "EIO"}


def serve(lab, *words, **settings):
    return lab.run(*words, "--sig", DECLARATIONS, "--", lab.copy(PROGRAMS / "kitchen"), **settings)


def test_json_has_objects_numbers_and_names(lab):
    tracer = serve(lab, "--if", 'order->price < 2 && dish == "soup" && order->course == MAIN', "--print",
                   f"order=*order,dish=*dish,bad=*(struct Order *)8,cents=(int)(order->price * 100),{FORMATS}", "order-start")
    (hit,) = tracer.hits
    assert hit["args"] == {"order": FIRST, "dish": "soup", "bad": None, "cents": 125, **FORMATTED}
    assert hit["names"] == {"order.course": "MAIN", "order.extras": "SALT|OIL"}


@pytest.mark.host
def test_text_is_one_readable_line(lab):
    tracer = serve(lab, "--if", "order->id == 1", "--print", f"*order,{FORMATS}", "order-start", form="text")
    assert tracer.out.splitlines()[1].endswith(
        '  *order={id=1, guest="ann", table="patio", course=MAIN, extras=SALT|OIL, price=1.25, minutes=[5, 10], '
        'note="no nuts"} at=127.0.0.1:8080 by=cook past=cook+0x2 hex=0x14 why=EIO')


@pytest.mark.host
def test_declared_pointers_show_what_they_point_to(lab):
    hit = serve(lab, "order-start").hits[0]
    assert [hit["args"][name] for name in ("order", "peer", "dish")] == [FIRST, "127.0.0.1:8080", "soup"]
    (lab.folder / "vague.d").write_text("struct half { lock_t lock; }; provider kitchen { probe order__start(struct half *a, struct none *b); };")
    addresses = lab.run("--sig", "vague.d", "order-start", "--", "./kitchen").values[0][:2]
    assert all(isinstance(address, int) for address in addresses)


def test_wholes_and_formats_are_keys(lab):
    (row,) = serve(lab, "count", "--by", f"minutes=order->minutes,{FORMATS}", "--sum", "(int)(order->price * 4)", "order-start").rows
    assert (row["key"], row["count"], row["sum"]) == ({"minutes": [5, 10], **FORMATTED}, 6, 105)


@pytest.mark.host
def test_a_span_has_the_struct_as_it_was_at_each_end(lab):
    tracer = serve(lab, "latency", "--over", "0ns", "--if", "end.error == ETIMEDOUT", "--print",
                   "before=order->minutes,after=end.order->minutes,end.error,errno(end.error)", "order")
    spans = tracer.records("span")
    assert [list(span["args"].values()) for span in spans] == [
        [[5, 10], [5, 13], 110, "ETIMEDOUT"], [[5, 10], [5, 16], 110, "ETIMEDOUT"]]
    assert spans[0]["names"] == {"end.error": "ETIMEDOUT"}


@pytest.mark.host
def test_texts_in_a_whole_stay_text_in_every_format(lab):
    (lab.folder / "guest.d").write_text("struct guest { char *name; };")
    words = ["--sig", "guest.d", "--if", "order->id == 2", "--by", "guest=*(struct guest *)&order->guest,at=sockaddr(peer)"]
    assert serve(lab, "count", *words, "order-start", form="folded").out == r'"{name=\"bo\x3b\\\"b\\\"\"}";127.0.0.1:8080 1' + "\n"
    assert r'guest="{name=\"bo;\\\"b\\\"\"}",at="127.0.0.1:8080"' in serve(lab, "count", *words, "order-start", form="prometheus").out
    assert "127.0.0.1:8080" in serve(lab, "count", *words, "order-start", form="svg").out
    events = json.loads(serve(lab, *words[:4], "--print", words[5], "order-start", form="trace").out)["traceEvents"]
    assert events[-1]["args"] == {"guest": {"name": 'bo;"b"'}, "at": "127.0.0.1:8080"}


@pytest.mark.host
def test_one_address_has_the_name_that_each_process_gives_it(lab):
    for name in "first", "second":
        (lab.folder / f"{name}.c").write_text(f"#include <sys/sdt.h>\nvoid {name}(void) {{}}\nint main(void) {{ STAP_PROBE1(demo, call, &{name}); }}")
    lab.shell("gcc -no-pie -o first first.c; gcc -no-pie -o second second.c")
    assert lab.run("count", "--by", "sym(arg0)", "demo:call", "--", "sh", "-c", "./first; ./second; ./first; :").counts == {"first": 2, "second": 1}


def test_system_calls_and_their_errors_have_names(lab):
    kitchen = lab.copy(PROGRAMS / "kitchen")
    rows = lab.run("count", "--if", 'syscall(id) == "openat"', "--by", "id,call=syscall(id),result=errno(ret)", "tracepoint:raw_syscalls:sys_exit", "--", kitchen).rows
    assert {(row["names"]["id"], row["key"]["call"]) for row in rows} == {("openat", "openat")}
    assert {"3", "ENOENT"} <= {row["key"]["result"] for row in rows}


@pytest.mark.host
def test_a_misspelled_member_names_the_nearest(lab):
    tracer = serve(lab, "--print", "order->gest", "order-start", status=2)
    assert "--print: struct Order has no member 'gest'; it has guest, " in tracer.err


@pytest.mark.host
def test_an_exported_symbol_is_read_by_its_cast_and_its_size(lab):
    (lab.folder / "bare.c").write_text('#include <sys/sdt.h>\nshort level = -2, next = 7; float ratio = 0.5; char title[] = "menu";\n'
                                       "int main(void) { STAP_PROBE(demo, call); }")
    lab.shell("gcc -s -rdynamic -o bare bare.c")
    tracer = lab.run("--print", "(long)level,(double)ratio,(char *)title,*(short *)&next", "demo:call", "--", "./bare")
    assert tracer.values == [[-2, 0.5, "menu", 7]]
    assert "cast it, as in (int)level" in lab.run("--print", "level", "demo:call", "--", "./bare", status=2).err
