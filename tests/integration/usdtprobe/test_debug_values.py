"""Variables, types and parameters from DWARF. The programs are in debug_data/."""
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from debug_lab import BUILDS, BUILT, SOURCES, gdb_values, install, traced_values

# For arm64, clang -O2 does not describe all of these variables.
ON_EACH_MACHINE = [pytest.mark.host, pytest.mark.per_machine]
EACH_BUILD = [pytest.param("gcc-O0", marks=ON_EACH_MACHINE), "gcc-O2", pytest.param("clang-O0", marks=ON_EACH_MACHINE),
              pytest.param("clang-O2", marks=[pytest.mark.host, pytest.mark.x86])]

C_VALUES = {
    "subject:numbers": {"tiny": -3, "small": 65535, "negative": -100000, "huge": 2**64 - 1, "yes": 1, "balance": -2,
                        "seventh": 7, "eighth": 8, "ninth": 9, "balance == OWED": 1},
    "subject:members": {
        "item->name": "first", "item->next->name": "second", "item->tag": "gold", "item->is_open": 1, "item->level": 19,
        "item->delta": -33, "item->wide": 0x123456789a, "item->whole": 0x04030201, "item->bytes[2]": 3,
        "item->grid": [[1, 2, 3], [4, 5, -6]], "item->corner": {"x": 7, "y": -8}, "item->weight": 1.5,
        "item->ratio": 0.25, "item->colour": 2, "item->rights": 5, "((struct item *)raw)->name": "second",
        "((point *)&item->corner)->y": -8, "*secret": {"code": 1234, "phase": 11}, "secret->phase == PHASE_LATE": 1},
    "subject:pieces": {"span": {"start": -5, "step": 2, "limit": -9}, "at.x": 3, "at.y": -4},
    "subject:computed": {"base": 30, "constant": -7, "in_frame": [30, 42, -7], "calls": 30},
    "subject:inlined": {"depth": 11, "doubled": 22, "outermost": 1, "shadowed": 100},
    "subject:block": {"shadowed": 3},
    "subject:before": {"shadowed": 2},
    "subject:globals": {"twin": 1, "shadowed": 100, "shared_count": 40, "primes": [2, 3, 5, 7], "only_here": 64,
                        "per_thread": 15, "(int)library_level": 42},
    "subject:elsewhere": {"twin": 2, "per_thread": 5},
    "subject:library": {"library_level": 42, "library_per_thread": 62, "private_per_thread": 31},
}

CXX_VALUES = {
    "subject:take": {"*order": {"number": 7, "customer": "alice", "grade": "gold", "cents": 70, "kilos": 1.5},
                     "action": 1, "action == STORE": 1, "options": 5, "peer->sin_family": 2, "open_count": 99,
                     "shop::open_count": 3, "shop::Till::till_count": 2},
    "subject:serve": {"this->served": 12, "served": 12, "queue": 300, "state": 200, "order.cents": 70, "open_count": 3,
                      "till_count": 2, "state == shop::State::Closed": 1, "((shop::Till *)this)->is_busy": 1},
    "subject:scan": {"serial": 71, "watts": 72, "this->serial": 71, "copier->watts": 72, "copier->pages": 74},
}

HELD_VALUES = {
    "copier->jobs[1].customer": "eve", "copier->jobs[dots - 73].cents": 10, "copier->jobs[2].cents": None,
    "copier->jobs[-1].cents": None, "copier->owned->number": 3, "(*copier->owned).cents": 30, "copier->none->number": None,
    "!copier->none": 1, "copier->shared->serial": 71, "copier->trays": [4, 5, 6], "copier->trays[2]": 6,
    "copier->copies": 75, "copier->copies + 1": 76, "copier->is_on": 1, "copier->current->customer": "ida"}

PARAMETERS = {
    "func:call_many": {"(int)a": 1, "b": -2, "c": 3, "d": 4, "e": 5, "f": 6, "g": 7, "h": 8, "i": -9},
    "func:call_many:return": {"retval": 23},
    "func:call_structs": {"pair": {"low": 1, "high": -2}, "last": 6},
    "func:call_structs:return": {"retval": {"first": 6, "second": 1}},
    "func:call_changing": {"first": 1, "second": 2},
    "func:call_crowded": {"e": 5, "last": 8},
    "func:call_large": {"before": 1, "large.words": [2, 3, 4, 5], "owner.handle": 6, "after": 7},
    "func:Counter::Counter": {"start": 11},
}


@pytest.mark.parametrize("build", [*EACH_BUILD, pytest.param("gcc-lto", marks=pytest.mark.host)])
def test_c(lab, build):
    assert traced_values(lab, C_VALUES, install(lab, build, "variables")) == C_VALUES


@pytest.mark.parametrize("build", EACH_BUILD)
def test_cxx(lab, build):
    values = {"subject:take": {**CXX_VALUES["subject:take"], "path": "/orders", "sockaddr(peer)": "127.0.0.1:8080"},
              "subject:serve": {**CXX_VALUES["subject:serve"], "name": "a name that is too long to be kept inline",
                                "note": "short", "((Box<unsigned long,2> *)&box)->contents": [5, 6]},
              "subject:scan": {**CXX_VALUES["subject:scan"], "*this": {"serial": 71, "watts": 72, "dots": 73}, **HELD_VALUES}}
    assert traced_values(lab, values, install(lab, build, "orders")) == values


@pytest.mark.parametrize("build", EACH_BUILD)
def test_parameters_are_as_they_were_passed(lab, build):
    assert traced_values(lab, PARAMETERS, install(lab, build, "calls")) == PARAMETERS


@pytest.mark.host
@pytest.mark.x86
@pytest.mark.parametrize("build", BUILDS)
def test_gdb_agrees(build):
    assert gdb_values(C_VALUES, BUILT / build / "variables") == C_VALUES
    assert gdb_values(CXX_VALUES, BUILT / build / "orders") == CXX_VALUES


@pytest.mark.host
@pytest.mark.parametrize("build", BUILDS)
def test_what_is_not_there_is_unknown(lab, build):
    values = {"subject:forgetful": {"gone": 77 if build.endswith("O0") else None}, "subject:before": {"later": None}}
    assert traced_values(lab, values, install(lab, build, "variables")) == values
    assert re.search(r"subject:before: later shows as unknown .*: it is (declared further down|optimised out)",
                     lab.tracers[-1].err)


@pytest.mark.host
def test_a_value_that_is_in_no_place_is_computed(lab):
    values = {"subject:computed": {"sum": 42, "mixed": 30 * 5 ^ 3}}
    assert traced_values(lab, values, install(lab, "gcc-O2", "variables")) == values


@pytest.mark.host
def test_enums_and_flag_sets_show_by_name(lab):
    tracer = lab.run("--print", "item->colour, item->rights, secret->phase", "subject:members", "--",
                     install(lab, "gcc-O2", "variables"))
    assert list(tracer.hits[0]["names"].values()) == ["BLUE", "READS|RUNS", "PHASE_LATE"]


@pytest.mark.host
def test_an_undeclared_argument_takes_the_type_of_a_variable_in_its_place(lab):
    program = install(lab, "gcc-O2", "variables")
    (hit,) = lab.run("subject:typed", "--", program).hits
    assert list(hit["args"]) == ["arg0", "arg1", "arg2", "arg3"]
    assert (hit["names"], hit["args"]["arg1"], hit["args"]["arg3"]) == ({"arg0": "GREEN"}, "x", 6)
    # Arithmetic on an undeclared argument counts bytes, with or without debug data.
    values = {"subject:typed": {"arg2->name": "first", "*(char **)(arg2 + 8)": "first"}}
    assert traced_values(lab, values, program) == values


@pytest.mark.host
@pytest.mark.x86
def test_an_argument_that_is_a_copy_of_a_variable_gets_no_type(lab):
    (hit,) = lab.run("subject:typed", "--", install(lab, "clang-O2", "variables")).hits
    assert hit["args"]["arg0"] == 1 and "names" not in hit


@pytest.mark.host
def test_list_shows_the_variables_of_a_site(lab):
    program = BUILT / "gcc-O2/variables"
    assert lab.run("list", program, "subject:members", "subject:forgetful", form="text").out.splitlines()[1:] == [
        "  subject:forgetful()  # unknown there: gone",
        "  subject:members()  # variables: struct item *item, struct secret *secret, void *raw"]
    (site,) = lab.run("list", program, "subject:forgetful").records("site")
    assert site["variables"] == [{"name": "gone", "type": "s64", "unknown": "it is optimised out there"}]


@pytest.mark.host
def test_a_name_that_several_other_files_have_is_refused(lab):
    for name, text in {"a.c": "static int n = 1; struct s { int x; } a; int *pa = &n;",
                       "b.c": "static int n = 2; struct s { long y, x; } b; int *pb = &n;",
                       "main.c": "#include <sys/sdt.h>\nint main(void) { struct s *p = 0; STAP_PROBE(t, p); }"}.items():
        (lab.folder / name).write_text(text + "\n")
    lab.shell("gcc -g -o twins a.c b.c main.c")
    assert "have their own 'n'" in lab.refusal("--print", "n", "t:p", "--", "./twins", status=2)
    assert "have their own 's'" in lab.refusal("--print", "p->x", "t:p", "--", "./twins", status=2)


@pytest.mark.host
def test_rust(lab):
    subprocess.run(["rustc", "-g", "-o", lab.folder / "greet", SOURCES / "greet.rs"], check=True)
    values = {"func:greet::greet": {"times": 2, "greeting": "hello", "*guest": {"age": 30, "name": "bob"}},
              "func:greet::greet:return": {"retval": 40}}
    assert traced_values(lab, values, lab.folder / "greet") == values


@pytest.mark.host
@pytest.mark.x86
@pytest.mark.parametrize("level", [0, 2])
def test_rust_parameters_beside_a_struct_or_an_enum(lab, level):
    subprocess.run(["rustc", "-g", f"-Copt-level={level}", "-o", lab.folder / "greet", SOURCES / "greet.rs"], check=True)
    values = {"func:greet::seat": {"note": "indow", "guests": 4}, "func:greet::bill": {"cents": -9, "payer": "nn"}}
    assert traced_values(lab, values, lab.folder / "greet") == values


@pytest.mark.host
def test_debians_python_agrees_with_gdb(lab):
    command = [lab.copy(Path(sys.executable).resolve()), "-IS", "-c", "divmod(47, 5)"]
    asked = {"python:gc__start": ["generation", "tstate->interp->gc.enabled", "tstate->interp->gc.generations[0].threshold",
                                  "PyLong_Type.tp_name", "_PyRuntime.main_thread != 0"],
             "func:builtin_divmod": ["nargs", "args[0]->ob_type->tp_name", "((PyLongObject *)args[0])->ob_digit[0]"]}
    values = traced_values(lab, asked, *command)
    assert values == gdb_values(asked, *command)
    assert list(values["func:builtin_divmod"].values()) == [2, "int", 47]
    assert values["python:gc__start"]["tstate->interp->gc.generations[0].threshold"] == 700


@pytest.mark.host
def test_debians_glibc_agrees_with_gdb(lab):
    libc = re.search(r"(/\S+/libc\.so\.6)", Path("/proc/self/maps").read_text())[1]
    shutil.copy(libc, lab.folder)
    (lab.folder / "main.c").write_text("""#include <errno.h>
        #include <stdio.h>
        #include <time.h>
        int main(void) { errno = 33; mktime(&(struct tm){ .tm_year = 99, .tm_mday = 3 }); fclose(fopen("main.c", "r")); }""")
    lab.shell("gcc -Wl,-rpath,$PWD -o main main.c")
    asked = {"func:mktime": ["tp->tm_year", "tp->tm_mday", "errno", "program_invocation_short_name"],
             "func:_IO_file_underflow": ["fp->_fileno", "fp->_flags", "main_arena.system_mem", "mp_.tcache_bins"]}
    values = traced_values(lab, asked, lab.folder / "main")
    assert values == gdb_values(asked, lab.folder / "main")
    assert list(values["func:mktime"].values()) == [99, 3, 33, "main"]


@pytest.mark.host
@pytest.mark.x86
def test_a_thread_local_is_never_that_of_an_unloaded_library(lab):
    source = SOURCES / "reload.c"
    lab.shell(f"gcc -o reload {source}; gcc -g -shared -fPIC -DFIRST=100 -o one.so {source};"
              f"gcc -g -shared -fPIC -DFIRST=200 -fno-plt -o two.so {source}")
    assert lab.run("--print", "counter", "reload:look", "--", "./reload").numbers == [None, 101, None, 201, 201]
