"""A small change with one bug in it, for tests of whole reviews."""

from support.repos import branch
from support.reviewers import finding

CART = """\
def total(prices, discount):
    if discount < 0:
        raise ValueError("negative discount")
    amount = sum(prices)
    amount -= discount
    return amount
"""
BUGGY_LINE = "amount -= discount * len(prices)"
BUGGY_CART = CART.replace("amount -= discount", BUGGY_LINE)
TEST = "from shop.cart import total\n\n\ndef test_total():\n    assert total([3], 1) == 2\n"
BUG = finding("shop/cart.py", BUGGY_LINE, "Discount taken once for each item", line=5)
FEATURES = "audit basket coupon export invoice ledger mail pricing quota refund stock tax"


def shop(repo, before=None, after=None):
    """The cart and its test, with the bug on the branch."""
    return branch(
        repo,
        {"shop/cart.py": CART, "tests/test_cart.py": TEST, **(before or {})},
        {"shop/cart.py": BUGGY_CART, "tests/test_cart.py": f"{TEST}# reviewed\n", **(after or {})},
    )


def module(name, functions=150):
    """About 17 tokens for each function, sharing no name with another module."""
    return "".join(
        f"def {name}_step_{n}(value):\n    return value * {n} + len('{name}')\n\n\n"
        for n in range(functions)
    )


def many_features(repo, count, functions=300):
    files = {f"{name}.py": module(name, functions) for name in FEATURES.split()[:count]}
    branch(repo, {"README.md": "Shop\n"}, files)
    return list(files)
