"""A small project whose tests really run, and a branch that puts a bug into it."""

import json
import os
import shutil
import sys

import pytest

from support.repos import branch
from support.reviewers import finding

needs_sandbox = pytest.mark.skipif(
    sys.platform != "linux" or not (shutil.which("bwrap") or os.environ.get("CI")),
    reason="needs bubblewrap",
)
UNITTEST = f"{sys.executable} -m unittest discover -s tests"
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
GOOD = "def total(price, discount=0):\n    return price - discount\n"
BAD = GOOD.replace("- discount", "- discount * 2")
BUG = finding("cart.py", "return price - discount * 2", "Discount applied twice", line=2)


def case(*statements, name="total"):
    head = "import unittest\n\nimport cart\n\n\nclass Case(unittest.TestCase):\n"
    body = "".join(f"        {statement}\n" for statement in statements)
    return f"{head}    def test_{name}(self):\n{body}"


OLD_TEST = case("self.assertEqual(cart.total(5), 5)")
PROOF = case("self.assertEqual(cart.total(10, 1), 9)", name="discount")


def settings(**more):
    return json.dumps({"test": {"command": UNITTEST}} | more)


def project(repo, before=None, after=None, **more):
    files = {".diffcrew.yml": settings(**more), "cart.py": GOOD, "tests/test_cart.py": OLD_TEST}
    branch(repo, files | (before or {}), {"cart.py": BAD} if after is None else after)
