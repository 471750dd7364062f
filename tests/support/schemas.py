"""Third-party schemas, fetched once into the git-ignored .cache/ and never committed."""

import os
import shutil
import subprocess
import tarfile
import tempfile
import urllib.request
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache" / "npm"
# Taken at import: tests run without the proxy and registry settings that a download needs.
ENVIRONMENT = dict(os.environ)
OPENER = urllib.request.build_opener()


def npm_file(package: str, version: str, member: str) -> Path:
    """One file of an npm package at an exact version, such as `generated/api.github.com.json`."""
    target = CACHE / package / version / member
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            unpacked = Path(scratch, "member")
            with tarfile.open(_download(package, version, Path(scratch))) as archive:
                unpacked.write_bytes(archive.extractfile(f"package/{member}").read())
            unpacked.replace(target)  # atomic, so a parallel test sees all of it or nothing
    return target


def _download(package: str, version: str, folder: Path) -> Path:
    if npm := shutil.which("npm", path=ENVIRONMENT.get("PATH")):
        command = [npm, "pack", "--ignore-scripts", "--loglevel=error", f"{package}@{version}"]
        subprocess.run(command, cwd=folder, env=ENVIRONMENT, check=True, timeout=300)
        return next(folder.glob("*.tgz"))
    tarball = folder / f"{package.rpartition('/')[2]}-{version}.tgz"
    with OPENER.open(f"https://registry.npmjs.org/{package}/-/{tarball.name}", timeout=60) as reply:
        tarball.write_bytes(reply.read())
    return tarball
