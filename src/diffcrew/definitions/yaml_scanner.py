"""YAML as people type it in settings and agent files."""

from yaml.reader import Reader
from yaml.scanner import Scanner, ScannerError
from yaml.tokens import ScalarToken


class TextScanner(Reader, Scanner):
    """To be listed after a loader among a class's bases."""

    def fetch_tag(self) -> None:
        # As a tag, the start of `!docs/keep.md` or `! grep -q x` would be dropped without a word.
        if self.peek(1) == "!":
            super().fetch_tag()
        else:
            self.fetch_plain()

    def scan_flow_scalar(self, style: str) -> ScalarToken:
        try:
            token: ScalarToken = super().scan_flow_scalar(style)
        except (ValueError, OverflowError) as error:
            problem = r"this \U escape is no character"
            raise ScannerError(problem=problem, problem_mark=self.get_mark()) from error
        # JSON writers escape an emoji as two surrogates, which PyYAML leaves apart.
        token.value = token.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return token
