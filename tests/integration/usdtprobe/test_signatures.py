"""Inline signatures, provider files, and what is said about arguments that cannot be read."""
import shutil

import pytest

from usdt_lab import BUILD, PROGRAMS

pytestmark = pytest.mark.host

PROVIDER_FILE = """\
/*
 * probe hit(int commented, int out);
 */
#include <stdint.h>
#define Counter unsigned long
#define LONG_MACRO(x) \\
        ((x) + 1)
#pragma D attributes Evolving/Evolving/Common provider demo provider

typedef unsigned char tiny_t;
typedef const char *text_t;
typedef struct { int a; char b[4]; } opaque_t;

provider other {
    probe hit(int wrong, int provider);
};

provider demo {
    // A line comment; probe end(char *wrong);
    probe hit(Counter n, /* the words */ text_t
              text);
    probe typed(tiny_t, int8_t b, unsigned, int, uint64_t e, long long);
    probe two__words(long long count) : (long translated);
    probe record(opaque_t *);
    probe bottom(void);
    probe absent();
};

#pragma D attributes Private/Private/Unknown provider demo module
"""


@pytest.mark.parametrize("saved", [PROVIDER_FILE, "\ufeff" + PROVIDER_FILE.replace("\n", "\r\n")], ids=["clean", "bom-crlf"])
def test_a_provider_file_as_projects_write_them(lab, saved):
    (lab.folder / "probes.d").write_bytes(saved.encode())
    tracer = lab.play(["--sig", "probes.d", "demo:*"], ("hit", -1, b"\x01"), ("typed", -1), ("words", 3), ("end", 4),
                      ("descend",))
    assert [hit["args"] for hit in tracer.hits] == [
        {"n": 2**64 - 1, "text": "\x01"},
        {"arg0": 255, "b": -1, "arg2": 2**32 - 1, "arg3": -1, "e": 2**64 - 1, "arg5": -1},
        {"count": 3}, {"arg0": 4}, {}]


def test_an_inline_signature_beats_the_file(lab):
    (lab.folder / "probes.d").write_text(PROVIDER_FILE)
    (hit,) = lab.play(["--sig", "probes.d", "hit(long mine, char *own)"], ("hit", -1, "x")).hits
    assert hit["args"] == {"mine": -1, "own": "x"}


def test_a_mistake_in_a_provider_file_names_its_line(lab):
    (lab.folder / "probes.d").write_text("provider demo {\n\n  probe hit(int n;\n};\n")
    assert "probes.d:3" in lab.refusal("-p", lab.puppet().pid, "--sig", "probes.d", "hit", status=2)


def test_a_missing_provider_file(lab):
    assert "absent.d" in lab.refusal("-p", lab.puppet().pid, "--sig", "absent.d", "hit")


def test_declared_types_decide_sign_and_width(lab):
    probe = "typed(unsigned char a, signed char b, unsigned c, int d, unsigned short e, int64_t f)"
    assert lab.play([probe], ("typed", -2)).values == [[254, -2, 2**32 - 2, -2, 65534, -2]]


def test_a_declared_pointer_is_not_guessed_to_be_text(lab):
    (hit,) = lab.play(["hit(long n, void *place)"], ("hit", 1, "words")).hits
    assert isinstance(hit["args"]["place"], int)


def test_more_parameters_than_arguments_makes_up_no_value(lab):
    assert "2 arguments" in lab.refusal("-p", lab.puppet().pid, "end(long id, long extra)", status=2)


def run_lookalike(lab, *words, **files):
    """Each keyword is the name and the text of a --sig file."""
    for name, text in files.items():
        (lab.folder / f"{name}.d").write_text(text)
        words += "--sig", f"{name}.d"
    program = lab.copy(PROGRAMS / "lookalike")
    return lab.run(*words, "-b" if words[0] == "list" else "--", program)


def arguments(tracer):
    return [hit["args"] for hit in tracer.hits]


UNDECLARED_SETS = [{"arg0": 7, "arg1": "user:1", "arg2": 6}, {"arg0": 8, "arg1": "user:2", "arg2": 6}]


@pytest.mark.parametrize("declaration, reason", [
    ("char *key, int keylen", "it declares 2 arguments, but the probe has 3"),
    ("int id, char *key, int keylen, int flags", "it declares 4 arguments"),
    ("char *id, char *key, int keylen", "'id' is declared as a pointer, but the probe passes a 4-byte integer"),
    ("int id, int keylen, int flags", "'keylen' is declared as a 4-byte integer, but the probe passes a pointer"),
    ("double id, char *key, int keylen", "'id' is declared as a floating-point number"),
])
def test_a_declaration_from_another_version_is_not_applied(lab, declaration, reason):
    tracer = run_lookalike(lab, "cache:set", old=f"provider cache {{\n probe set({declaration}); }};")
    assert arguments(tracer) == UNDECLARED_SETS
    assert tracer.err.count(f"old.d:2: the declaration of cache:set is not applied: {reason}") == 1


def test_an_inline_signature_that_disagrees_is_not_applied(lab):
    tracer = run_lookalike(lab, "cache:set(char *key, int keylen)")
    assert arguments(tracer) == UNDECLARED_SETS and tracer.err.count("is not applied: 'key'") == 1


def test_an_inline_signature_may_name_the_first_arguments_alone(lab):
    tracer = run_lookalike(lab, "cache:set(int id)")
    assert arguments(tracer)[0] == {"id": 7, "arg1": "user:1", "arg2": 6} and "applied" not in tracer.err


def test_an_inline_int_does_not_cut_an_unsigned_word_short(lab):
    tracer = lab.play(["typed(a, b, c, d, e, int f)"], ("typed", 2**40))
    assert tracer.hits[0]["args"]["f"] == 2**40 and tracer.err.count("all its 8 bytes are shown") == 1


def test_a_declaration_allows_for_what_probe_macros_pass(lab):
    tracer = run_lookalike(lab, "cache:grow", own="provider cache { probe grow(int size, void *old); };")
    assert arguments(tracer) == [{"size": 5_000_000_000, "old": 0}] and "own.d" not in tracer.err


def test_an_empty_provider_beside_a_full_one(lab):
    tracer = run_lookalike(lab, "cache:drop", empty="provider cache { /* moved */ };",
                           full="provider cache { probe drop(long n); };")
    assert arguments(tracer) == [{"n": 6}, {"n": 5_000_000_000}]


@pytest.mark.parametrize("text, remark", [
    ("provider cache { };", "own.d is not used: it declares no probes"),
    ("provider cash { probe set(int a, char *b, int c); };", "such as cash:set, matches a chosen probe (nearest: cache:set"),
    ("provider cache { probe drop(long n);\nprobe sett(int a); };",
     "own.d:2: the declaration of cache:sett matches no probe (nearest: cache:set)"),
])
def test_declarations_that_match_nothing_are_reported(lab, text, remark):
    assert run_lookalike(lab, "list", "cache:*", own=text).err.count(remark) == 1


def test_declarations_of_other_probes_are_no_mistake(lab):
    assert run_lookalike(lab, "list", "cache:set", own="provider cache { probe drop(long n); probe absent(); };").err == ""


def remarks_of_run(lab, questions, *words, **files):
    """What a run over the lookalike says about signatures. Each keyword is the name and the text of a provider file."""
    for name, text in files.items():
        (lab.folder / f"{name}.d").write_text(f"provider cache {{ {text} }};")
    (lab.folder / "q").write_text("\n".join(questions))
    lines = run_lookalike(lab, "run", "q", *words).err.splitlines()
    return [line.removeprefix("usdtprobe: ") for line in lines if ".d" in line or "signature" in line]


def test_a_provider_file_is_judged_by_the_probes_of_its_own_question(lab):
    assert remarks_of_run(lab, ["a: count cache:set", "b: count cache:drop --sig typo.d", "c: count cache:grow --sig other.d"],
                          typo="probe drop(long n); probe sett(int a);", other="probe grew(long n);") == [
        "q:3: other.d is not used: none of its declarations, such as cache:grew, matches a chosen probe (nearest: cache:grow)"]


def test_a_provider_file_for_the_whole_run_is_used_if_any_question_uses_it(lab):
    assert remarks_of_run(lab, ["a: count command-set --sig own.d", "b: count cache:drop"], "--sig", "all.d",
                          own="", all="probe drop(long n);") == ["q:1: own.d is not used: it declares no probes"]


def test_each_signature_that_disagrees_is_reported_once_with_its_question(lab):
    questions = ["a: count 'cache:set(char *id)'", "b: count 'cache:set(double id)'", "c: count cache:set --sig old.d",
                 "d: count cache:set --sig old.d"]
    assert [remark.split(" is not applied")[0] for remark in remarks_of_run(lab, questions, old="probe set(int id);")] == [
        "q:1: the signature of cache:set", "q:2: the signature of cache:set", "q:3: old.d:1: the declaration of cache:set"]


@pytest.mark.parametrize("files", [{}, {"own": "provider memcached { probe command__set(int c, char *key, int n, int s, long cas); };"}],
                         ids=["built-in", "own-file"])
def test_a_memcached_key_ends_at_its_length(lab, files):
    assert run_lookalike(lab, "count", "--by", "key", "command-set", **files).counts == {"user:1": 2}


def test_a_projects_int_holds_where_the_built_in_signature_knows_a_number(lab):
    tracer = run_lookalike(lab, "libvirt:*", own="provider libvirt { probe rpc_socket_send_fd(void *sock, int own); };")
    assert arguments(tracer)[0]["own"] == -1 and "own.d" not in tracer.err


def test_built_in_signatures(lab):
    query, send_fd, entry = arguments(run_lookalike(lab, "mysql:*", "libvirt:*", "sssd:*"))
    assert query == {"query": "select 1", "connection_id": 6, "database": "shop", "user": "app", "host": "localhost"}
    assert send_fd["fd"] == -1
    assert entry == {"attribute": "cn", "value": "admins", "length": 6}


@pytest.mark.x86
@pytest.mark.parametrize("case, reason", [("unreadable", "symbol"), ("floats_xmm", "register"), ("symbol_missing", "debug"),
                                          ("symbol_debug_stale", "is stale")])
def test_an_unreadable_operand_is_explained_once(lab, case, reason):
    shutil.copytree(BUILD / "tests/cases/plain" / case, lab.folder, dirs_exist_ok=True)
    tracer = lab.run("demo:hit", "--", "./case")
    assert [values[1] for values in tracer.values] == [None] * 3 and None not in tracer.numbers
    assert len([line for line in tracer.err.splitlines() if "arg1" in line]) == 1 and reason in tracer.err
