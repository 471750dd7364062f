"""Thin wrappers over the real git."""

import subprocess


def git(repo, *args, stdin=None):
    done = subprocess.run(["git", "-C", str(repo), *args], input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode(errors="replace").strip()


def write(repo, files):
    """Write text or bytes; None deletes."""
    for name, content in files.items():
        path = repo / name
        if content is None:
            path.unlink()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def commit(repo, files, message="Change"):
    write(repo, files)
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(repo, "rev-parse", "HEAD")


def branch(repo, before, after):
    """Commit `before` on main, then `after` on a new branch `feature`, which stays checked out."""
    base = commit(repo, before, "Start")
    git(repo, "switch", "--quiet", "--create", "feature")
    return base, commit(repo, after)
