import pytest

from support import reviewers
from support.fake_gitlab import FakeGitLab
from support.repos import commit
from support.shop import FIXED_CART, Shop


@pytest.fixture
def lab(repo):
    with FakeGitLab(repo) as fake:
        yield fake


@pytest.fixture
def shop(lab, tmp_path):
    return Shop(lab, tmp_path)


def pipeline(shop, *arguments, **more):
    return shop.run(shop.forge.pipeline(shop.pull), *arguments, **more)


def test_a_merge_request_gets_one_note_one_discussion_and_a_status(shop, lab):
    shop.clone_main_shallowly()
    lab.page_size = 1
    lab.add_comment(shop.pull, "Ready.", "author")
    lab.fail("POST .*/discussions", 502, stored=True)
    assert pipeline(shop).code == 1
    assert [status["state"] for status in lab.statuses] == ["running", "failed"]
    assert "/diffcrew dismiss" not in shop.summary

    commit(shop.repo, FIXED_CART)
    pipeline(shop, env={"DIFFCREW_RESOLVE_THREADS": "true"})

    (thread,) = shop.pull.threads
    assert (shop.verdict, thread["resolved"], len(shop.pull.comments)) == ("success", True, 2)
    assert "Fixed in" in thread["body"]


def test_an_unchanged_line_gets_its_discussion_too(shop):
    found = reviewers.report(reviewers.finding("cart.py", "return total"))

    pipeline(shop, respond=reviewers.crew(code_reviewer=found))

    position = shop.pull.threads[0]["position"]
    assert (position["old_line"], position["new_line"]) == (3, 4)


def test_a_rate_limit_is_waited_out_and_a_status_left_running_is_taken_over(shop, lab, waits):
    lab.statuses.append({"sha": shop.pull.head, "state": "running"})
    lab.fail("POST .*/notes", 429, headers={"Retry-After": "9"})

    pipeline(shop, "review", "--post", "--no-model")

    assert (waits, shop.verdict, len(shop.pull.comments)) == ([9], "success", 1)


def test_the_token_follows_no_redirect(shop, lab, repo):
    with FakeGitLab(repo) as elsewhere:
        lab.fail("GET", 302, times=9, headers={"Location": f"{elsewhere.url}/user"})
        result = pipeline(shop)

    assert (result.code, result.requests, elsewhere.calls) == (3, [], [])


def test_without_a_token_the_checkout_is_reviewed_against_the_target_branch(shop, lab):
    result = pipeline(shop, "review", "--format=json", env={"GITLAB_TOKEN": ""})

    assert (result.json["issues"][0]["path"], lab.calls) == ("cart.py", [])
