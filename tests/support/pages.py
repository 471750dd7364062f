"""What a reader sees of Markdown or HTML, and of a terminal."""

import io
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options


class Page(HTMLParser):
    """`text` is all the text, `prose` the part outside code, `blocks` that of each <pre>."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.blocks = [], [], []
        self.text = self.prose = ""
        self._open = []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs
        if tag == "pre":
            self.blocks.append("")
        if tag in ("pre", "code"):
            self._open.append(tag)
            self.prose += " "

    def handle_endtag(self, tag):
        if tag in self._open:
            self._open.remove(tag)

    def handle_comment(self, data):
        self.tags.append("comment")

    def handle_data(self, data):
        self.text += data
        if "pre" in self._open:
            self.blocks[-1] += data
        elif not self._open:
            self.prose += data

    def values(self, attribute):
        return [value for name, value in self.attributes if name == attribute]


def on_github(markdown):
    """Without the unsafe option raw HTML would be dropped, which hides mistakes in escaping."""
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    return Page(cmarkgfm.github_flavored_markdown_to_html(markdown, options=options))


class Screen(io.StringIO):
    def isatty(self):
        return True
