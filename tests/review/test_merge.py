from hypothesis import given, settings
from hypothesis import strategies as st

from diffcrew.core.findings import Finding
from diffcrew.review.claims import Claim
from diffcrew.review.merge import merge

QUOTE = 'rows = db.execute(f"SELECT * FROM users WHERE name = {name}")'


def claim(agent, title, detail, line=10, number=None, **more):
    finding = Finding(
        id=number or f"{agent}-{title}",
        path="users.py",
        line=line,
        end_line=line,
        severity=more.pop("severity", "high"),
        title=title,
        detail=detail,
        quote=QUOTE,
        agents=(agent,),
        verified=more.pop("verified", False),
    )
    return Claim(finding, "users.py", **more)


INJECTION = claim(
    "security", "SQL injection", "An attacker's `name` is interpolated into the query."
)
RETOLD = claim(
    "code-reviewer", "Query open to SQL injection", "`name` is interpolated unescaped.", line=11
)
UNBOUNDED = claim(
    "code-reviewer", "Unbounded result", "A common `name` loads all rows into memory."
)


def agents(claims):
    return sorted(each.finding.agents for each in merge(claims))


def test_one_bug_in_other_words_on_a_neighbouring_line_is_one_finding():
    assert agents([INJECTION, RETOLD]) == [("code-reviewer", "security")]


def test_a_vulnerability_that_is_also_a_plain_bug_is_told_as_the_attack():
    [merged] = merge([RETOLD, INJECTION])

    assert (merged.finding.detail, merged.finding.line) == (INJECTION.finding.detail, 10)


def test_two_bugs_on_one_line_stay_two_with_their_own_ids():
    assert len({each.id for each in merge([INJECTION, UNBOUNDED])}) == 2


def test_low_findings_on_one_line_join_on_fewer_words_than_graver_ones():
    def told(severity):
        every = "Every column is fetched", "Only two are needed, so wide tables load slowly."
        star = "A star fetches every column", "Only the schema decides what the caller receives."
        return [
            claim("code-reviewer", *every, severity=severity),
            claim("security", *star, severity=severity),
        ]

    assert (len(merge(told("low"))), len(merge(told("medium")))) == (1, 2)


def test_the_same_words_far_apart_are_two_findings():
    again = claim("tester", INJECTION.finding.title, INJECTION.finding.detail, line=40)

    assert len(merge([INJECTION, again])) == 2


def test_korean_findings_merge_across_endings_and_stay_apart_when_they_differ():
    one = claim("security", "SQL 인젝션 취약점", "사용자 입력이 검증 없이 쿼리에 삽입됩니다.")
    retold = claim("tester", "SQL 인젝션이 가능함", "검증 없는 사용자 입력을 쿼리에 삽입합니다.")
    other = claim(
        "code-reviewer", "결과 크기 제한 없음", "모든 행을 메모리에 올려 서버가 느려집니다."
    )

    assert agents([one, retold, other]) == [("code-reviewer",), ("security", "tester")]


def test_the_words_that_were_verified_speak_for_the_finding():
    checked = claim(
        "tester", "SQL injection", "`name` is interpolated into the query.", verified=True
    )

    [merged] = merge([INJECTION, checked])

    assert (merged.finding.detail, merged.finding.verified) == (checked.finding.detail, True)


CLAIMS = st.lists(
    st.tuples(
        st.sampled_from(["tester", "security"]),
        st.sampled_from([INJECTION, RETOLD, UNBOUNDED]),
        st.integers(8, 16),
        st.sampled_from(["high", "low"]),
        st.booleans(),
        st.sampled_from([None, None, "c0", "c1"]),
    ),
    max_size=7,
    unique_by=lambda told: told[:3],
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(CLAIMS, st.randoms())
def test_merging_does_not_depend_on_order(told, random):
    claims = [
        claim(
            agent,
            like.finding.title,
            like.finding.detail,
            line,
            f"c{number}",
            severity=severity,
            verified=verified,
            same_as=same_as,
        )
        for number, (agent, like, line, severity, verified, same_as) in enumerate(told)
    ]

    assert merge(random.sample(claims, len(claims))) == merge(claims)
