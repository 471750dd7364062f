import codecs

import pytest

from diffcrew.changes.source import Source, open_change
from diffcrew.core.errors import DiffcrewError
from support.changes import added_lines, changed_paths, contents, judged, output, read_change
from support.repos import branch, commit, git, write

PATCH = b"--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,3 @@\n a\n\n+b\n"


@pytest.fixture
def series(repo):
    before = {"src/a.py": "a\n", "gone.py": "x", "old.py": "same\n"}
    after = {"src/a.py": "a\nb\n", "gone.py": None, "old.py": None, "new.py": "same\n"}
    branch(repo, before, after)
    commit(repo, {"src/a.py": "a\nb\nc", "empty.py": ""}, "Add c\n\nFor a reason.")
    return repo


@pytest.mark.parametrize("checked_out", ["feature", "main"])
@pytest.mark.parametrize(
    "command",
    [
        "git diff main",
        "git diff main --no-prefix",
        "git diff main --color=always -U0",
        "git format-patch --stdout main",
        "git log -p main..",
    ],
)
def test_a_piped_diff_gives_what_its_commits_give(series, command, checked_out):
    expected, patch = read_change(series).diff, output(series, command)
    git(series, "switch", checked_out)
    before = contents(series)
    change = read_change(series, patch=patch)
    assert change.diff.files == expected.files
    assert change.trees.rules.id == expected.base
    assert contents(series) == before


@pytest.mark.parametrize("command", ["git show", "git format-patch --stdout -1"])
def test_a_saved_commit_keeps_its_lines_and_its_message(series, tmp_path, command):
    saved = codecs.BOM_UTF8 + output(series, command).replace(b"\n", b"\r\n")
    change = read_change(tmp_path, patch=saved)
    assert (change.diff.title, change.diff.description) == ("Add c", "For a reason.")
    assert (change.trees, added_lines(change.diff.files[1])) == (None, [(3, "c")])


def test_a_diff_of_the_work_tree_takes_its_rules_from_the_old_side(repo):
    commit(repo, {".diffcrew.yml": "1\n"})
    commit(repo, {".diffcrew.yml": "2\n"})
    write(repo, {".diffcrew.yml": "3\n"})
    with open_change(repo, Source(patch=output(repo, "git diff HEAD~1"))) as change:
        assert change.trees.rules.read(".diffcrew.yml") == b"1\n"
        assert change.trees.head.read(".diffcrew.yml") == b"3\n"


def test_a_series_that_fits_nothing_lists_each_path_once(series, tmp_path):
    paths = changed_paths(tmp_path, patch=output(series, "git format-patch --stdout main"))
    assert sorted(paths) == ["empty.py", "gone.py", "new.py", "src/a.py"]


def test_plain_diff_is_read_and_a_file_that_it_only_names_is_refused(tmp_path):
    write(tmp_path, {"old/src/a.py": "a\n", "new/src/a.py": "b\n", "new/b.py": "c\n"})
    files = judged(tmp_path, patch=output(tmp_path, "diff -ruN old new"))
    assert {path: file.status for path, file in files.items()} == {
        "b.py": "added",
        "src/a.py": "modified",
    }
    with pytest.raises(DiffcrewError, match="diff -ruN"):
        judged(tmp_path, patch=output(tmp_path, "diff -ru old new"))


def test_source_that_a_diff_calls_binary_is_refused(repo):
    branch(repo, {}, {"logo.png": b"\0", "a.py": b"\0"})
    with pytest.raises(DiffcrewError, match="--text"):
        judged(repo, patch=output(repo, "git show"))
    files = judged(repo, patch=output(repo, "git show --binary logo.png"))
    assert files["logo.png"].skipped == "binary file"


def test_empty_input_is_an_empty_diff(tmp_path):
    assert changed_paths(tmp_path, patch=b"\n") == []


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (b"hello\n", "no `diff --git` line"),
        (PATCH.decode().encode("utf-16"), "UTF-8"),
        (PATCH[:-3], "cut off"),
        (PATCH + b"+c\n", "line 7 lies past the end"),
        (PATCH + b"\n+c\n", "line 8 lies past the end"),
        (PATCH.replace(b" a\n", b"a\n"), "line 4 does not fit"),
        (PATCH.replace(b"-1,2", b"-x"), "line 3 should be a hunk header"),
        (PATCH[11:], "line 1 is out of place"),
        (b"diff --git a/a b/a\nindex 1..2\n", "broken or cut off"),
        (b"diff --cc a.py\n", "--first-parent"),
    ],
)
def test_a_malformed_diff_names_its_cause(tmp_path, patch, cause):
    with pytest.raises(DiffcrewError, match=cause):
        read_change(tmp_path, patch=patch)
