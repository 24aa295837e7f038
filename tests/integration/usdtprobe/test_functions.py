"""func:NAME, func:NAME:return and the span func:NAME. The programs are in functions/."""
import subprocess
from pathlib import Path

import pytest

from usdt_lab import MS, PROGRAMS, patched_files, wait_until

host, per_machine = pytest.mark.host, pytest.mark.per_machine

# How often calls.c calls each function, and how often that returns.
CALLS = {
    "leaf": (14, 14), "empty": (4, 4), "marked": (4, 4), "many": (1, 1), "descend": (4, 4), "tail_in_file": (4, 4),
    "tail_to_library": (2, 2), "tail_twice": (1, 1), "tail_by_pointer": (4, 4), "tail_if": (4, 4), "is_even": (4, 4),
    "is_odd": (3, 3), "choose": (4, 4), "rarely": (2, 2), "with_cold_part": (4, 4), "cloned": (4, 4), "chosen": (4, 4),
    "count_down": (4, 4), "has_data": (4, 4), "shared": (4, 4), "shares_code": (4, 4), "jumps_if": (4, 4),
    "jumps_out": (4, 2), "is_jumped_over": (4, 2), "survives": (4, 4), "is_cancelled": (1, 0), "yields": (2, 2),
}


def program(lab, name):
    return lab.copy(PROGRAMS / "functions" / name)


def launch(lab, path, *words):
    """Traces the program's own functions, and checks that it prints what it does untraced."""
    untraced = subprocess.run([path], stdout=subprocess.PIPE, check=True).stdout
    tracer = lab.start(*words, "-b", path, "--", path)
    assert tracer.process.stdout.read() == untraced
    return tracer.wait()


def spans_of(tracer, name):
    return [span for span in tracer.records("span") if span["span"] == f"func:{name}"]


def test_spans_pair_by_their_frames(lab):
    names = "survives", "jumps_out", "leaf", "tail_twice", "count_down"
    tracer = launch(lab, program(lab, "calls-gcc"), "flow", ",".join(f"func:{name}" for name in names))
    assert {name: len(spans_of(tracer, name)) for name in names} == {name: CALLS[name][1] for name in names}
    assert (tracer.summary["unmatched_starts"], tracer.summary["unmatched_ends"]) == (2, 0)
    assert "2 calls never returned" in tracer.err
    # This call follows the longjmp out of jumps_out, and is no longer within that.
    assert [span["depth"] for span in spans_of(tracer, "leaf") if span["args"]["n"] == -1] == [1, 1]
    assert spans_of(tracer, "tail_twice")[0]["duration_ns"] >= 2 * MS


@host
@per_machine
@pytest.mark.parametrize("build", ["gcc", "clang", "unoptimised"])
def test_every_call_and_return_counts_once(lab, build):
    path = program(lab, f"calls-{build}")
    counts = launch(lab, path, "count", "func:*", "func:*:return", "--top", 1000).counts
    assert {name: (counts.get(f"func:{name}"), counts.get(f"func:{name}:return", 0)) for name in CALLS} == CALLS
    assert counts.get("func:inlined") == (None if build == "clang" else 4)
    tracer = launch(lab, path, "latency", "func:*", "--top", 1000)
    assert {name: tracer.counts.get(f"func:{name}", 0) for name in CALLS} == {name: CALLS[name][1] for name in CALLS}
    assert tracer.summary["unmatched_ends"] == 0
    assert ("calls that the compiler has inlined are missed" in tracer.err) == (build == "clang")


@host
@per_machine
def test_one_entry_alone_skips_the_turns_of_its_loop(lab):
    assert launch(lab, program(lab, "calls-gcc"), "trace", "func:count_down(long n)").values == [[5]] * 4


@host
@per_machine
def test_results_come_through_tail_calls_and_recursion(lab):
    names = "descend", "yields", "tail_in_file", "tail_by_pointer", "tail_to_library", "with_cold_part"
    tracer = launch(lab, program(lab, "calls-gcc"), "flow", ",".join(f"func:{name}" for name in names), "--print", "retval")
    assert {name: [span["args"]["retval"] for span in spans_of(tracer, name)] for name in names} == {
        "descend": [4, 3, 2, 1], "yields": [1, 2], "tail_in_file": [3, 6, 9, 12], "tail_by_pointer": [600] * 4,
        "tail_to_library": [0, 0], "with_cold_part": [0, 1, 2, 7]}
    assert all(span["duration_ns"] >= 2 * MS for span in spans_of(tracer, "tail_to_library"))


@host
@per_machine
def test_arguments_follow_a_signature_or_the_abi(lab):
    path = program(lab, "calls-clang")
    declared = "func:many(int a, long b, char *c, short d, long e, long f, long g, long h, long i, int j)"
    tracer = launch(lab, path, "trace", declared, "func:jumps_if:return(long)")
    assert tracer.values == [[0], [1], [-1], [-1], [-1, 2, "three", -4, 5, 6, 7, 8, 9, -10]]
    assert launch(lab, path, "trace", "func:many", "--print", "arg1,str(arg2),arg8").values == [[2, "three", 9]]
    # How many registers a struct takes is not known without its members.
    assert launch(lab, path, "trace", "func:many(int a, struct pair b, char *c)").values == [[-1, None, None]]


@host
@per_machine
def test_during_a_function(lab):
    path = program(lab, "calls-gcc")
    # leaf runs right after each longjmp out of is_jumped_over, but never within it.
    assert launch(lab, path, "count", "func:leaf", "func:jumps_out", "--during", "func:is_jumped_over").counts == {
        "func:jumps_out": 4}
    # The probe is the function's first instruction.
    tracer = launch(lab, path, "trace", "calls:inside", "--during", "func:marked", "--print", "outer.n")
    assert tracer.numbers == [0, 1, 2, 3]


@host
@per_machine
def test_a_program_that_throws_with_every_function_traced(lab):
    tracer = launch(lab, program(lab, "server"), "latency", "func:*", "--top", 1000)
    assert [tracer.counts[f"func:{name}"] for name in
            ("compress", "app::Handler::operator()", "app::Handler::validate", "app::Lease::~Lease")] == [20, 20, 15, 20]
    assert tracer.summary["unmatched_ends"] == 0


@host
def test_latency_by_retval_finds_the_slow_calls(lab):
    rows = launch(lab, program(lab, "server"), "latency", "func:compress", "--by", "retval").rows
    by_result = {row["key"]["retval"]: row for row in rows}
    assert {result: row["count"] for result, row in by_result.items()} == {0: 16, -1: 4}
    assert by_result[-1]["min"] >= 20 * MS


@host
def test_cxx_names_as_people_write_them(lab):
    names = "app::audit", "app::widen<long,int>", "app::Handler::describe", "app::Handler::operator()", "_Z8compressP7Request"
    counts = launch(lab, program(lab, "server"), "count", *(f"func:{name}" for name in names)).counts
    assert sorted(counts.values()) == [5, 20, 20, 20, 20]


@host
def test_rust_names_as_people_write_them(lab):
    subprocess.run(["rustc", "-o", "names", Path(__file__).with_name("functions") / "names.rs"], cwd=lab.folder, check=True)
    names = "names::Queue::push", "names::Queue::drain", "names::twice"
    counts = launch(lab, lab.folder / "names", "count", *(f"func:{name}" for name in names)).counts
    assert list(counts.values()) == [3, 3, 3] and "func:<names::Queue as names::Drain>::drain" in counts


@host
def test_a_go_program_whose_stacks_grow_with_every_function_traced(lab):
    counts = launch(lab, program(lab, "growth"), "latency", "func:*", "--top", 10000).counts
    assert (counts["func:main.descend"], counts["func:main.survive"]) == (1204, 1)
    assert counts["func:runtime.copystack"] > 0 and "func:main.fail" not in counts


@host
def test_each_goroutine_has_its_own_tree(lab):
    path = program(lab, "growth")
    spans = launch(lab, path, "flow", "func:main.main,func:main.worker.run,func:main.descend,func:main.survive").records("span")
    worker = [("func:main.(*worker).run", 0)] + [("func:main.descend", depth) for depth in range(1, 302)]
    assert [(span["span"], span["depth"]) for span in spans] == worker * 4 + [("func:main.main", 0), ("func:main.survive", 1)]
    folded = lab.run("latency", "func:main.main,func:main.worker.run,func:main.survive", "--format", "folded", "--", path,
                     form=None).out
    assert {line.rsplit(" ", 1)[0] for line in folded.splitlines() if "func:" in line} == {
        "func:main.(*worker).run", "func:main.main", "func:main.main;func:main.survive"}


@host
@pytest.mark.alone
@pytest.mark.parametrize("how", ["-F", "--cgroup"])
def test_a_program_that_starts_later(lab, cgroup, how):
    path = program(lab, "escapes")
    shell = lab.target("sh", "-c", f"read line; {path}; {path}")
    (cgroup / "cgroup.procs").write_text(str(shell.pid))
    where = ["-F", "-p", shell.pid] if how == "-F" else ["--cgroup", cgroup]
    tracer = lab.trace("count", "func:mark", "--by", "is_inside", "--during", "func:work", "--wait", *where)
    # Only a process that has probes is armed where it unwinds.
    assert patched_files(shell.pid) == []
    subprocess.run([path], check=True, stdout=subprocess.DEVNULL)
    shell.send()
    shell.finish()
    assert (tracer.wait() if how == "-F" else tracer.stop()).counts == {1: 6}


@host
@per_machine
def test_a_stripped_go_program(lab):
    path = program(lab, "growth-stripped")
    tracer = launch(lab, path, "latency", "func:main.descend(long depth)", "--by", "retval - depth")
    assert tracer.counts == {1: 1204} and tracer.summary["unmatched_starts"] == 0
    assert launch(lab, path, "count", "func:main.worker.run", "--by", "arg1").counts == {300: 4}


@host
def test_a_library_that_is_loaded_later(lab):
    loader, library = lab.target(program(lab, "loader")), program(lab, "library.so")
    tracer = lab.trace("flow", "func:library_wrapper", "-p", loader.pid, "--wait")
    # A hold may come late beside other tracers, so the first calls can be missed.
    while not tracer.records("span"):
        loader.send(str(library))
        assert loader.read_line() == "2000"
    span = tracer.stop().records("span")[0]
    assert (span["args"], span["end"]) == ({"microseconds": 1000}, {"retval": 2000}) and span["duration_ns"] >= 2 * MS
    wait_until(lambda: not patched_files(loader.pid), "the breakpoints to go")


@host
def test_an_inline_wrapper_from_a_header_is_not_a_second_call(lab):
    assert "no such function" in lab.refusal("list", "-b", program(lab, "loader"), "func:read")


@host
@per_machine
@pytest.mark.alone
@pytest.mark.parametrize("verb", ["move", "copy"])
def test_a_program_that_copies_its_armed_functions_survives(lab, verb):
    tracer, puppet = lab.launch("count", "func:*", "func:*:return", "-b", lab.program, "--", lab.program)
    assert puppet.do(verb, 1) == 0
    puppet.do("words", 2)
    puppet.finish()
    assert tracer.wait().gaps == [("puppet", "moved")]


@host
def test_list_shows_functions_only_when_asked(lab):
    path = program(lab, "server")
    assert "func:NAME probes any function" in lab.refusal("list", "-b", path)
    lines = lab.run("list", "-b", path, "func:compress", "func:compress:return", form=None).out.splitlines()
    assert [line.split("(")[0] for line in lines] == [str(path), "  func:compress", "  func:compress:return"]
    assert "*request)" in lines[1] and "retval)" in lines[2]


@host
def test_mistakes_name_their_cause(lab):
    path = program(lab, "server")
    assert "(nearest: func:compress" in lab.refusal("count", "-b", path, "func:compres")
    assert "never returns" in lab.refusal("count", "-b", path, "func:_start:return")
    assert "inlined wherever it is called" in lab.refusal("latency", "-b", program(lab, "calls-gcc"), "func:inlined")
    assert "leave out :return" in lab.refusal("latency", "-b", path, "func:compress:return", status=2)
    assert "name a file with -b" in lab.refusal("count", f"func:{path}:compress", "-b", path, status=2)
    subprocess.run(["strip", path], check=True)
    assert "is stripped" in lab.refusal("count", "-b", path, "func:compress")
