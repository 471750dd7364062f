import pytest

from support.fake_github import FakeGitHub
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
