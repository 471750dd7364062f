"""Splits a piped diff, as git or `diff -u` wrote it and people saved it, into its files."""

import codecs
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from diffcrew.changes import kinds, limits
from diffcrew.changes.patch import with_hunks
from diffcrew.changes.tree import decode_path
from diffcrew.core.diff import FileDiff, FileStatus
from diffcrew.core.errors import DiffcrewError

HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_COLOUR = rb"\x1b\[[\d;]*m"
_FIRST_HEADER = re.compile(rb"(?m)^(%b)*(diff --git |\+\+\+ |@@ -).*" % _COLOUR)
_GIT_FIELD = re.compile(
    rb"((?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)|(?:\w+ )?index) (.+)"
)
_QUOTED = rb'"(?:[^"\\]|\\[abfnrtv"\\]|\\[0-3][0-7][0-7])*"'
_BINARY = re.compile(rb"Binary files (.{1,4096}?) and (.+) differ\s*$")
_ONLY_IN = re.compile(rb"Only in ([^:]+): (.+)")
_NO_FILE = "/dev/null"


class MalformedDiffError(DiffcrewError):
    """The input is not a unified diff."""

    def __init__(self, problem: str) -> None:
        super().__init__(
            f"The diff on standard input is malformed: {problem}.\n"
            "Pipe the whole output of `git diff`, `git show`, `git format-patch --stdout` "
            "or `diff -u`, as UTF-8."
        )


@dataclass(frozen=True)
class Section:
    """One file's part of a diff. In a series of commits a file may have several."""

    file: FileDiff
    patch: bytes = b""
    blobs: tuple[str, str] = ("", "")  # how the old and new content's ids start, if git said
    copied_from: str | None = None


def read_sections(data: bytes) -> list[Section]:
    limits.check_diff_size(data)
    text = _as_written(data)
    sections = list(_Reader(text).sections())
    if text.strip() and not sections:
        raise MalformedDiffError("it has no `diff --git` line and no `---`/`+++` header")
    limits.check_file_count(len(sections))
    return sections


def files_of(sections: Sequence[Section]) -> tuple[FileDiff, ...]:
    """The diff by its own text, with each path once."""
    files: dict[str, FileDiff] = {}
    for section in sections:
        file = with_hunks(section.file, section.patch)
        if earlier := files.get(file.path):
            file = replace(
                file,
                status=earlier.status if file.status == "modified" else file.status,
                old_path=file.old_path or earlier.old_path,
                hunks=earlier.hunks + file.hunks,
                skipped=earlier.skipped and file.skipped,
                unread=earlier.unread or file.unread,
            )
        files[file.path] = file
    return tuple(files.values())


def read_messages(data: bytes) -> list[str]:
    """The commit messages in the output of `git format-patch`, `git show` or `git log -p`."""
    text = _as_written(data).decode(errors="replace")
    if not re.match(r"(From|commit) [0-9a-f]{7}", text):
        return []
    from email import message_from_string, policy  # slow to import, and seldom needed

    messages = []
    for part in re.split(r"(?m)^(?:From|commit) [0-9a-f]{7}.*\n", text)[1:]:
        mail = message_from_string(
            re.split(r"(?m)^(?:---$|diff --git )", part, maxsplit=1)[0], policy=policy.default
        )
        subject = re.sub(r"^\[[^]]*PATCH[^]]*\] *", "", str(mail.get("Subject", "")))
        body = re.sub(r"(?m)^ {4}", "", str(mail.get_payload()))
        messages.append(f"{subject}\n\n{body}".strip())
    return messages


def _as_written(data: bytes) -> bytes:
    """Undo colours and CRLF, but only if the headers have them: content may have its own."""
    data = data.removeprefix(codecs.BOM_UTF8)
    header = _FIRST_HEADER.search(data)
    if header and header[1]:
        data = re.sub(_COLOUR, b"", data)
    return data.replace(b"\r\n", b"\n") if header and header[0].endswith(b"\r") else data


class _Reader:
    """Walks the lines. A hunk is passed by its counts, as its lines can look like headers."""

    def __init__(self, text: bytes) -> None:
        self._lines = text.removesuffix(b"\n").split(b"\n")
        self._at = 0
        # Between git's sections stand commit messages, which may say anything.
        self._from_git = any(line.startswith(b"diff --git ") for line in self._lines)

    def sections(self) -> Iterator[Section]:
        while self._at < len(self._lines):
            line = self._peek()
            if line.startswith(b"diff --git "):
                yield self._git_section()
            elif names := self._names():
                yield self._plain_section(*names)
            elif line.startswith((b"diff --cc ", b"diff --combined ")):
                raise self._error("starts a merge's combined diff; add --first-parent")
            elif line.startswith((b"@@ -", b"+++ ")) or line.lstrip().startswith(b"diff --git a/"):
                raise self._error("is out of place: a `---`/`+++` header is missing or indented")
            else:
                self._at += 1
                if not self._from_git and (file := _mentioned(line)):
                    yield Section(file)

    def _git_section(self) -> Section:
        start, header = self._at, self._take().removeprefix(b"diff --git ").strip()
        fields = {}
        while field := _GIT_FIELD.match(self._peek()):
            fields[field[1].decode()] = _unquoted(field[2].rstrip())
            self._at += 1
        is_binary = self._peek().startswith((b"Binary files ", b"GIT binary patch"))
        names = self._names()
        path = fields.get("rename to") or fields.get("copy to")
        path = path or _path(*(names or _halves(header)))
        if not path or not (names or is_binary or fields.keys() - {"index"}):
            self._at = start
            raise self._error("starts a file whose header is broken or cut off")
        status: FileStatus = "modified"
        if "new file mode" in fields or "copy to" in fields:
            status = "added"
        elif "deleted file mode" in fields:
            status = "deleted"
        elif "rename from" in fields:
            status = "renamed"
        ids, _, mode = fields.get("index", "").partition(" ")
        old_id, _, new_id = ids.partition("..")
        file = FileDiff(
            path,
            status,
            old_path=fields.get("rename from"),
            old_mode=fields.get("old mode") or fields.get("deleted file mode") or mode or None,
            new_mode=fields.get("new mode") or fields.get("new file mode") or mode or None,
        )
        return Section(
            _without_text(file) if is_binary else file,
            self._hunks() if names else b"",
            (old_id, new_id),
            fields.get("copy from"),
        )

    def _plain_section(self, old: str, new: str) -> Section:
        path = _path(old, new)
        if not path:
            raise self._error("follows a header that names no file")
        patch = self._hunks()
        status: FileStatus = "modified"
        if old == _NO_FILE or patch.startswith(b"@@ -0,0 "):
            status = "added"
        elif new == _NO_FILE or re.match(rb"@@ \S+ \+0,0 ", patch):
            status = "deleted"
        return Section(FileDiff(path, status), patch)

    def _names(self) -> tuple[str, str] | None:
        if not (self._peek().startswith(b"--- ") and self._peek(1).startswith(b"+++ ")):
            return None
        old, new = (_unquoted(self._take()[4:].partition(b"\t")[0].strip()) for _ in range(2))
        return old, new

    def _hunks(self) -> bytes:
        lines = self._hunk()
        while self._peek().startswith(b"@@"):
            lines += self._hunk()
        while self._at < len(self._lines) and not self._peek().strip():
            self._at += 1
        following = self._peek()
        is_separator = following.rstrip() in (b"--", b"---") or following.startswith(b"--- ")
        if following.startswith((b"+", b"-", b" ")) and not is_separator:
            raise self._error("lies past the end that its hunk's `@@` line gives")
        return b"\n".join(lines) + b"\n"

    def _hunk(self) -> list[bytes]:
        header = HUNK.match(self._peek())
        old, new = (int(header[2] or 1), int(header[4] or 1)) if header else (0, 0)
        if (
            not header
            or not old + new
            or (old and not int(header[1]))
            or (new and not int(header[3]))
        ):
            raise self._error("should be a hunk header such as `@@ -1,3 +1,4 @@`")
        lines = [self._take()]
        while old or new:
            if self._at == len(self._lines):
                raise MalformedDiffError("it is cut off in the middle of a hunk")
            # Editors strip the space from an empty line of context.
            line = self._peek() if self._peek().rstrip(b"\r") else b" " + self._peek()
            old -= line[:1] in b"- "
            new -= line[:1] in b"+ "
            if line[:1] not in b"+- " or old < 0 or new < 0:
                raise self._error("does not fit the counts on its hunk's `@@` line")
            lines.append(line)
            self._at += 1
            if self._peek().startswith(b"\\ "):
                lines.append(b"\\ No newline at end of file")  # `diff` says it in many languages
                self._at += 1
        return lines

    def _peek(self, ahead: int = 0) -> bytes:
        return self._lines[self._at + ahead] if self._at + ahead < len(self._lines) else b""

    def _take(self) -> bytes:
        self._at += 1
        return self._lines[self._at - 1]

    def _error(self, problem: str) -> MalformedDiffError:
        return MalformedDiffError(f"line {self._at + 1} {problem}")


def _mentioned(line: bytes) -> FileDiff | None:
    """A file of which `diff -r` gives only the name."""
    if binary := _BINARY.match(line):
        return _without_text(FileDiff(_path(*map(_unquoted, binary.groups())), "modified"))
    if only := _ONLY_IN.match(line):
        folder, name = map(_unquoted, only.groups())
        path = posixpath.join(folder.partition("/")[2], name.strip())
        return FileDiff(path, "modified", unread="the diff only names it; use `diff -ruN`")
    return None


def _without_text(file: FileDiff) -> FileDiff:
    if kinds.is_text(file.path):
        return replace(file, unread="the diff calls it binary; make the diff with --text")
    return replace(file, skipped=kinds.BINARY)


def _halves(header: bytes) -> tuple[str, str]:
    """The two names on a `diff --git` line. Unless it is a rename, they are of one length."""
    middle = len(header) // 2
    if header[middle : middle + 1] == b" ":
        return _unquoted(header[:middle]), _unquoted(header[middle + 1 :])
    old, _, new = header.rpartition(b" b/")
    return (_unquoted(old), _unquoted(b"b/" + new)) if old else ("", "")


def _path(old: str, new: str) -> str:
    """A file's path, without the folders that only tell the two sides apart."""
    if _NO_FILE in (old, new):
        name = re.sub(r"^[abciow12]/", "", old if new == _NO_FILE else new)
        return "" if name == _NO_FILE else name
    olds, news = (
        [part for part in name.split("/") if part not in ("", ".")] for name in (old, new)
    )
    if len(olds) == len(news) and olds[-1:] == news[-1:]:
        while olds != news:
            olds, news = olds[1:], news[1:]
    elif olds[:1] == ["a"] and news[:1] == ["b"]:
        news = news[1:]
    return "/".join(news)


def _unquoted(name: bytes) -> str:
    if re.fullmatch(_QUOTED, name):
        name = name[1:-1].decode("unicode_escape").encode("latin-1")
    return decode_path(name)
