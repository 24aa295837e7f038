"""The system's PHP, on tests/workloads/calls.php, whose header gives the answers."""
import os

import pytest

from usdt_lab import WORKLOADS

pytestmark = pytest.mark.host

SCRIPT = WORKLOADS / "calls.php"
WITH_PROBES = {**os.environ, "USE_ZEND_DTRACE": "1"}


def php_command(lab):
    return lab.copy("/usr/bin/php"), "-n", SCRIPT


def test_every_argument_has_a_name(lab):
    sites = lab.run("list", "-b", php_command(lab)[0]).records("site")
    assert len(sites) >= 11 and not [site for site in sites if "arg0" in site["signature"]]


def test_calls_by_class_and_function(lab):
    tracer = lab.run("count", "--by", "classname,funcname", "--if", 'funcname != "main"', "function-entry", "--",
                     *php_command(lab), env=WITH_PROBES)
    assert tracer.counts == {("Shop", "slow"): 3, ("", "twice"): 100}


def test_a_request_and_its_exception(lab):
    request, thrown = lab.run("request-startup", "exception-thrown", "--", *php_command(lab), env=WITH_PROBES).hits
    assert request["args"]["filename"] == str(SCRIPT) and thrown["args"] == {"classname": "RuntimeException"}
