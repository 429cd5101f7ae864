"""Runs both unittest cases and plain test functions, so that either style is accepted."""

import importlib
import pathlib
import sys
import unittest

suite = unittest.TestSuite()
for path in sorted({*pathlib.Path().rglob("test_*.py"), *pathlib.Path().rglob("*_test.py")}):
    try:
        module = importlib.import_module(".".join(path.with_suffix("").parts))
    except SystemExit:
        sys.exit(f"{path} exits when it is imported")
    suite.addTest(unittest.defaultTestLoader.loadTestsFromModule(module))
    for name, value in vars(module).items():
        if name.startswith("test") and callable(value):
            suite.addTest(unittest.FunctionTestCase(value))

sys.exit(not unittest.TextTestRunner().run(suite).wasSuccessful())
