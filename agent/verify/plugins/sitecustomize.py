"""Starts coverage before any project code is imported, then runs the sitecustomize that this file shadows."""
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

import miniclaude_coverage

spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if os.path.abspath(entry) != miniclaude_coverage.DIRECTORY])
if spec:
    spec.loader.exec_module(module_from_spec(spec))
