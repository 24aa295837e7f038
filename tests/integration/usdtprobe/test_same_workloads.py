"""Real programs give the same hits, in the same order, with --in-process as without it."""
import os
import sys

import pytest

from test_call_paths import ruby_command
from usdt_lab import WORKLOADS

pytestmark = [pytest.mark.host, pytest.mark.x86]


def python(lab):
    return ["python:function-*", "python:gc-*", "python:import-*", "--", lab.copy(sys.executable), "-I", "-S", WORKLOADS / "py_target.py"]


def php(lab):
    return ["php:function-*", "php:request-*", "php:exception-thrown", "--", lab.copy("/usr/bin/php"), "-n", WORKLOADS / "calls.php"]


def ruby(lab):
    return ["ruby:method-*", "ruby:raise", "--", *ruby_command(lab)]


def exceptions(lab):
    lab.shell(f"[ -f throw ] || g++ -O2 -static-libstdc++ -o throw {WORKLOADS / 'throw.cc'}")
    return ["--print", "str(*(char **)(arg1 + 8))", "libstdcxx:throw", "libstdcxx:catch", "--", "./throw"]


@pytest.mark.parametrize("workload", [python, php, ruby, exceptions])
def test_a_workload(lab, workload):
    environment = {**os.environ, "USE_ZEND_DTRACE": "1", "PYTHONHASHSEED": "0"}
    usual, patched = (lab.run(*option, *workload(lab), env=environment) for option in ([], ["--in-process"]))
    assert usual.totals[0] >= 30 and patched.summary["patched_sites"] and patched.gaps == []
    assert [(hit["probe"], hit["args"]) for hit in patched.hits] == [(hit["probe"], hit["args"]) for hit in usual.hits]
