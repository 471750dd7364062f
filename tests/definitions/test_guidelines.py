from diffcrew.changes.git import open_repository
from diffcrew.core.settings import Settings
from diffcrew.definitions.guidelines import Guidelines
from support.repos import commit


def test_guidelines_behind_a_symlink_are_given_once(repo):
    for name in ("AGENTS.md", "CLAUDE.md"):
        (repo / name).symlink_to("docs/style.md")
    head = commit(repo, {"docs/style.md": "Money is in cents.\n"})

    with open_repository(repo) as repository:
        told = Guidelines(repository.tree(head), Settings()).for_repository()

    assert told == "From AGENTS.md:\nMoney is in cents."
