"""Token estimates for planning. Bills come from the API's own counts."""


def estimate_tokens(text: str) -> int:
    """Four ASCII characters make a token; Hangul or Han take about one each."""
    extra_bytes = len(text.encode(errors="replace")) - len(text)
    return (2 * len(text) + 3 * extra_bytes + 7) // 8
