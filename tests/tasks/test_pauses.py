from support import messages_api
from support.cli import diffcrew
from support.messages_api import Answer, MessagesApi, in_turn, text
from support.repos import commit


def test_a_paused_turn_is_sent_back_as_it_is_and_is_not_the_answer(repo, monkeypatch):
    # Only after a pause may a conversation end with the assistant.
    monkeypatch.setattr(messages_api, "broken_rule", lambda _: None)
    commit(repo, {"a.py": "x = 1\n"})
    turns = in_turn(Answer(text("So far"), stop_reason="pause_turn"), Answer(text("Done.")))

    with MessagesApi(turns) as api:
        result = diffcrew(repo, "run", "Explain a.py", env=api.environment)

    assert api.requests[1]["messages"][-1] == {"role": "assistant", "content": [text("So far")]}
    assert (result.code, result.out.strip()) == (0, "Done.")
