"""Statement coverage for pytest and unittest. PYTEST_DONT_REWRITE

A probe is compiled in before each statement of the project's source files. It costs one call
of set.add, where sys.settrace would cost a Python call for every line and function.
The settings are in config.json, and coverage_records.go describes the output.
"""
import ast
import atexit
import builtins
import json
import os
import signal
import time
from importlib.machinery import SourceFileLoader

DIRECTORY = os.path.dirname(__file__)
with open(os.path.join(DIRECTORY, "config.json"), encoding="utf-8") as config_file:
    CONFIG = json.load(config_file)
ROOT = os.path.join(os.path.realpath(CONFIG["root"]), "")
FAILING_IDS = set(CONFIG["failingIDs"] or ())
MIN_PASSING_TESTS = 20

statements = []  # (path, first line, last line), by probe number
reported_count = 0  # the length of the prefix of statements that has been written
executed_probes = set()
builtins._miniclaude_probe = executed_probes.add
# Tests may replace these.
open_descriptor, write_descriptor, close_descriptor = os.open, os.write, os.close
get_time, encode_json = time.monotonic, json.JSONEncoder().encode


def insert_probes(node, path):
    """Inserts a probe before each statement below node, except docstrings and __future__ imports."""
    for field in ("handlers", "cases"):
        for clause in getattr(node, field, ()):
            insert_probes(clause, path)
    for field in ("body", "orelse", "finalbody"):
        body = getattr(node, field, None)
        if not isinstance(body, list):
            continue
        instrumented = []
        for statement in body:
            is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
            if not is_constant and getattr(statement, "module", None) != "__future__":
                instrumented.append(build_probe(statement, path))
                insert_probes(statement, path)
            instrumented.append(statement)
        setattr(node, field, instrumented)


def build_probe(statement, path):
    first = last = statement.lineno
    if hasattr(statement, "body"):
        last = max(first, statement.body[0].lineno - 1)
    elif not hasattr(statement, "cases"):
        last = statement.end_lineno
    statements.append((path, first, last))
    position = {"lineno": first, "end_lineno": first, "col_offset": 0, "end_col_offset": 0}
    function = ast.Name("_miniclaude_probe", ast.Load(), **position)
    return ast.Expr(ast.Call(function, [ast.Constant(len(statements) - 1, **position)], [], **position), **position)


def get_code(loader, name, get_original_code=SourceFileLoader.get_code):
    """Replaces SourceFileLoader.get_code. It neither reads nor writes bytecode for a project file."""
    filename = loader.get_filename(name)
    path = os.path.realpath(filename)
    parts = path[len(ROOT):].split(os.sep)
    if not path.startswith(ROOT) or {"site-packages", "tests", "test"}.intersection(parts) or parts[-1].startswith("test_"):
        return get_original_code(loader, name)
    tree = compile(loader.get_data(filename), filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    insert_probes(tree, "/".join(parts))
    return compile(tree, filename, "exec", dont_inherit=True)


def group_ranges(selected_statements):
    ranges = {}
    for path, first, last in selected_statements:
        ranges.setdefault(path, []).extend((first, last))
    return ranges


def write_record(name="", failed=False):
    """Appends what ran since the previous record."""
    global reported_count
    probes = list(executed_probes)
    executed_probes.clear()
    record = {"name": name, "failed": failed, "covered": group_ranges(statements[probe] for probe in probes),
              "executable": group_ranges(statements[reported_count:])}
    reported_count = len(statements)
    descriptor = open_descriptor(os.path.join(DIRECTORY, "%d.jsonl" % os.getpid()), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    write_descriptor(descriptor, (encode_json(record) + "\n").encode())
    close_descriptor(descriptor)


class Schedule:
    """Records each test, and ends the run when the budget for the passing tests is spent."""

    def __init__(self):
        self.deadline = None
        self.passed_count = 0
        self.has_failed = False  # the current test

    def sort_tests(self, tests, get_id):
        """Returns the failing tests, then the others by their distance from one."""
        write_record()
        indexes = [index for index, test in enumerate(tests) if get_id(test) in FAILING_IDS] or [0]
        order = sorted(range(len(tests)), key=lambda index: min(abs(index - failing) for failing in indexes))
        return [tests[index] for index in order]

    def start_test(self):
        self.has_failed = False
        if hasattr(signal, "setitimer"):
            signal.signal(signal.SIGALRM, self.raise_timeout)
            signal.setitimer(signal.ITIMER_REAL, CONFIG["testTimeoutSeconds"], 1)

    def raise_timeout(self, *_):
        raise AssertionError("the test timed out")

    def finish_test(self, test_id):
        """Returns whether the run must stop."""
        if hasattr(signal, "setitimer"):
            signal.setitimer(signal.ITIMER_REAL, 0)
        write_record(test_id, self.has_failed)
        if test_id in FAILING_IDS or self.has_failed and self.deadline is None:
            self.deadline = get_time() + CONFIG["budgetSeconds"]
        self.passed_count += not self.has_failed
        overrun = -1 if self.deadline is None else get_time() - self.deadline
        return overrun > (0 if self.passed_count >= MIN_PASSING_TESTS else CONFIG["budgetSeconds"])


schedule = Schedule()


def get_pytest_id(item):
    """Returns the class name and the name that JUnit XML has for item."""
    address, bracket, parameters = item.nodeid.partition("[")
    return address.replace(".py::", ".").replace("::", ".").replace("/", ".") + bracket + parameters


def pytest_collection_finish(session):
    session.items[:] = schedule.sort_tests(session.items, get_pytest_id)


def pytest_runtest_logstart():
    schedule.start_test()


def pytest_runtest_logreport(report):
    schedule.has_failed |= report.failed


def pytest_runtest_protocol(item):
    yield
    if schedule.finish_test(get_pytest_id(item)):
        item.session.shouldstop = "the coverage budget is spent"


pytest_runtest_protocol.pytest_impl = {"hookwrapper": True}  # pytest.hookimpl, without importing pytest


def patch_unittest():
    import unittest

    def list_tests(suite):
        return [test for child in suite for test in list_tests(child)] if isinstance(suite, unittest.TestSuite) else [suite]

    def run_suite(runner, suite, run=unittest.TextTestRunner.run):
        return run(runner, unittest.TestSuite(schedule.sort_tests(list_tests(suite), lambda test: test.id())))

    def run_test(test, result=None, run=unittest.TestCase.run):
        if not isinstance(result, unittest.TextTestResult):
            return run(test, result)
        problem_count = len(result.failures) + len(result.errors)
        schedule.start_test()
        run(test, result)
        schedule.has_failed = len(result.failures) + len(result.errors) > problem_count
        if schedule.finish_test(test.id()):
            result.stop()
        return result

    unittest.TextTestRunner.run, unittest.TestCase.run = run_suite, run_test


SourceFileLoader.get_code = get_code
atexit.register(write_record)
if CONFIG["isPerTest"] and CONFIG["framework"] == "unittest":
    patch_unittest()
