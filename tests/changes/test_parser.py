from diffcrew.changes.languages import language_of
from diffcrew.changes.parser import Parser

PYTHON = language_of("a.py")


def test_a_file_that_would_take_minutes_is_given_up_and_the_next_is_parsed():
    parser, slow = Parser(), ["def f():", "    x = 1", *["    #"] * 80_000, "    return x"]

    assert parser.outline(slow, PYTHON) is None
    assert [each.name for each in parser.outline(["def g(): pass"], PYTHON).definitions] == ["g"]
