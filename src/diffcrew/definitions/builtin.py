"""Where the built-in agents and prompts are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# The wheel carries agents/ inside the package; an editable install leaves it in the checkout.
FOLDER = _PACKAGE / "agents" if (_PACKAGE / "agents").is_dir() else _PACKAGE.parents[1] / "agents"
