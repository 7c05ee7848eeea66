"""Works with spans of time. Each runs from its start up to, but not including, its end."""

Span = tuple[int, int]


def merge(spans: list[Span]) -> list[Span]:
    """Gives the fewest spans that cover the same time, in order."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], end)
        else:
            merged.append((start, end))
    return merged
