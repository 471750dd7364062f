"""Tells a pattern as in .gitignore from text that pathspec cannot compile."""

import re

from diffcrew.core.settings import matches


def is_pattern(text: str) -> bool:
    try:
        matches((text,), "")
    except (ValueError, re.error):  # a lone ! or a last backslash; a range such as [z-a]
        return False
    return True
