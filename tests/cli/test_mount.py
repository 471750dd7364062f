"""A container's mount belongs to another user, who cannot delete a folder that we leave in it."""

import os

import pytest

from support.carts import BUG, shop
from support.reviewers import crew, report, review


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_a_review_leaves_only_its_output_in_the_repository_of_another_user(repo, tmp_path_factory):
    shop(repo)
    before = {repo, *repo.rglob("*")}
    for path in before:
        os.chown(path, 4321, 4321)
    cache = tmp_path_factory.mktemp("cache")

    found, environment = crew(code_reviewer=report(BUG)), {"XDG_CACHE_HOME": str(cache)}
    result = review(repo, found, "--output=report.json", env=environment)

    assert result.code == 1
    assert set(repo.rglob("*")) - before == {repo / "report.json"}
    assert {path.stat().st_uid for path in before} == {4321}
    assert list(cache.glob("diffcrew/state/*.json"))
