import shutil

import pytest

from support.fake_github import FakeGitHub
from support.image import build_image, can_build, make_debian
from support.messages_api import MessagesApi
from support.shop import KNOWS_THE_BUGS, Shop


@pytest.fixture
def hub(repo):
    with FakeGitHub(repo) as hub:
        yield hub


@pytest.fixture
def shop(hub, tmp_path):
    return Shop(hub, tmp_path)


@pytest.fixture
def api():
    with MessagesApi(KNOWS_THE_BUGS) as api:
        yield api


@pytest.fixture(scope="session")
def debian(tmp_path_factory):
    archive = tmp_path_factory.mktemp("debian") / "debian.tar"
    make_debian(archive)
    yield archive
    archive.unlink()


@pytest.fixture(scope="session")
def store(request, tmp_path_factory):
    """Where buildah keeps the image, if it can be built here. Its users share an `xdist_group`."""
    if not can_build():
        yield None
        return
    folder = tmp_path_factory.mktemp("store")
    build_image(folder, request.getfixturevalue("debian"))
    yield folder
    shutil.rmtree(folder)
