"""Run by gdb. Prints the values of expressions at breakpoints, in the form of usdtprobe's JSON.

ASKED is a JSON list of [breakpoint, expressions]. Each breakpoint is used once."""
import json
import os

import gdb  # type: ignore


def plain(value):
    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_REF:
        return plain(value.referenced_value())
    if kind.code == gdb.TYPE_CODE_STRUCT:
        return {field.name: plain(value[field]) for field in kind.fields()}
    if value.is_optimized_out:
        return None
    if kind.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ARRAY) and kind.target().unqualified().name == "char":
        return value.string().partition("\0")[0]
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return [plain(value[i]) for i in range(kind.range()[1] + 1)]
    return float(value) if kind.code == gdb.TYPE_CODE_FLT else int(value)


def evaluate(expression):
    """gdb looks only in one inlined function at a time."""
    frame = gdb.newest_frame()
    while True:
        frame.select()
        try:
            return plain(gdb.parse_and_eval(expression))
        except gdb.error as error:
            if "optimized out" in str(error):
                return None
            if frame.type() != gdb.INLINE_FRAME:
                raise
            frame = frame.older()


class Stop(gdb.Breakpoint):
    def __init__(self, where, expressions):
        super().__init__(where)
        self.where, self.expressions = where, expressions

    def stop(self):
        if self.expressions:
            print("values", json.dumps([self.where, [evaluate(text) for text in self.expressions]]))
        self.expressions = None
        return False


gdb.execute("set breakpoint pending on")
gdb.execute("set debuginfod enabled off")
stops = [Stop(*asked) for asked in json.loads(os.environ["ASKED"])]
gdb.execute("run")
