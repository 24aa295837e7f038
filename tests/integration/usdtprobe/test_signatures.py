"""Inline signatures, provider files, and what is said about arguments that cannot be read."""
import pytest

from usdt_lab import BUILD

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
    tracer = lab.start("-p", lab.puppet().pid, "--sig", "probes.d", "hit")
    assert tracer.process.wait() in (1, 2) and "probes.d:3" in tracer.err


def test_a_missing_provider_file(lab):
    assert "absent.d" in lab.refusal("-p", lab.puppet().pid, "--sig", "absent.d", "hit")


def test_declared_types_decide_sign_and_width(lab):
    probe = "typed(unsigned char a, signed char b, unsigned c, int d, unsigned short e, int64_t f)"
    assert lab.play([probe], ("typed", -2)).values == [[254, -2, 2**32 - 2, -2, 65534, -2]]


def test_a_declared_pointer_is_not_guessed_to_be_text(lab):
    (hit,) = lab.play(["hit(long n, void *place)"], ("hit", 1, "words")).hits
    assert isinstance(hit["args"]["place"], int)


def test_more_parameters_than_arguments_makes_up_no_value(lab):
    tracer = lab.start("-p", lab.puppet().pid, "end(long id, long extra)")
    assert tracer.process.wait() in (1, 2) and "2 arguments" in tracer.err


@pytest.mark.x86
@pytest.mark.parametrize("case, reason", [("unreadable", "symbol"), ("floats_xmm", "register"), ("symbol_missing", "debug")])
def test_an_unreadable_operand_is_explained_once(lab, case, reason):
    tracer = lab.run("demo:hit", "--", lab.copy(BUILD / "tests/cases/plain" / case / "case"))
    assert len(tracer.hits) == 3 and None in tracer.values[0]
    assert len([line for line in tracer.err.splitlines() if "arg1" in line]) == 1 and reason in tracer.err
