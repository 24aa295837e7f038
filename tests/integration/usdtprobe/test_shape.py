"""shape() in the kernel. tests/unit/usdtprobe/machine_shape_test.c has its rules in detail."""
import pytest

from usdt_lab import BEGIN, HIT

SHAPES = {
    "select * from T where a=-1.5e3 and b in (1,'it''s',null) -- why": "SELECT * FROM t WHERE a = ? AND b IN (?)",
    "/* a /* b */ */ DO $f$ $g$ ' $f$;": "DO ?",
    "insert into \"T 1\" values (E'\\'', now()), ($1, now())": 'INSERT INTO "T 1" VALUES (?, now())',
    "select größe-1 from `t` where a is null": "SELECT größe - ? FROM `t` WHERE a IS NULL",
    "": "",
}


def hits(*statements):
    return [("hit", 1, statement) for statement in statements]


def test_shapes_are_printed(lab):
    tracer = lab.play(["--print", "shape(text)", HIT], *hits(*SHAPES), ("pointer", 8))
    assert tracer.numbers == [*SHAPES.values(), None]


def test_shapes_are_compared(lab):
    condition = 'shape(text) == "SELECT ?" || shape(text) ~ "UPDATE *"'
    tracer = lab.play(["--if", condition, "--print", "str(shape(text), 6)", HIT], *hits("select 1;", "select a", " update t"))
    assert tracer.numbers == ["SELECT", "UPDATE"] and tracer.totals == (2, 1, 0)


def test_a_list_of_any_length_takes_one_row(lab):
    statements = (f"select a from t where b in ({', '.join(map(str, range(count)))}) and c" for count in (1, 2, 900, 5000))
    tracer = lab.play(["count", "--by", "shape(text)", HIT], *hits(*statements))
    assert tracer.counts == {"SELECT a FROM t WHERE b IN (?) AND c": 4} and "truncated" not in tracer.rows[0]


def test_long_shapes_are_cut_and_stay_apart(lab):
    tracer = lab.play(["count", "--by", "shape(text)", HIT], *hits(*("a, " * 2000 + end for end in ("b = 1", "b=22", "c = 1"))))
    assert [(row["count"], row["truncated"]) for row in tracer.rows] == [(2, ["shape(text)"]), (1, ["shape(text)"])]


def test_spans_are_grouped_by_shape(lab):
    tracer = lab.play(["latency", "--by", "shape(text)", "--stack", BEGIN, "demo:end"],
                      ("begin", 1, "select 1"), ("end", 1), ("begin", 2, "select 2"), ("end", 2))
    assert {row["key"]["shape(text)"] for row in tracer.rows} == {"SELECT ?"} and sum(tracer.counts.values()) == 2


def test_a_tracepoint_has_shapes_too(lab):
    tracer = lab.play(["--print", "shape(newcomm)", "tracepoint:task:task_rename"], ("comm", 0, "select 1+2"))
    assert tracer.numbers == ["SELECT ? + ?"]


def test_several_questions_share_a_statement(lab):
    questions = lab.folder / "questions"
    questions.write_text(f"shapes: count --by 'shape(text)' '{HIT}'\ntexts: count --by text '{HIT}'\n")
    tracer = lab.play(["run", questions], *hits("select 1", "select 2"))
    assert sorted((*row["key"].values(), row["count"]) for row in tracer.rows) == [("SELECT ?", 2), ("select 1", 1), ("select 2", 1)]


@pytest.mark.host
@pytest.mark.parametrize("expression, message", [
    ("shape(text, 1)", "takes only the text"),
    ("shape(pid)", "a string or a pointer to one is needed"),
    ("shape(shape(text))", "a shape already"),
    ("str(shape(text), n)", "as a plain number"),
])
def test_mistakes(lab, expression, message):
    assert message in lab.refusal("--print", expression, "-p", lab.puppet().pid, HIT, status=2)
