"""Lists as a sentence writes them."""

from collections.abc import Sequence


def list_parts[Item](items: Sequence[Item], most: int) -> list[Item | str]:
    """Put commas and an "and" between items. The end of a list longer than `most` is counted."""
    kept: list[Item | str] = list(items)
    if len(kept) > most:
        kept[most - 1 :] = [f"{len(kept) - most + 1:,} more"]
    parts = [part for item in kept for part in (", ", item)][1:]
    if len(kept) > 1:
        parts[-2] = " and "
    return parts


def joined(items: Sequence[str], most: int = 8) -> str:
    """Join strings as `a, b and c`, counting those past the first `most`."""
    return "".join(list_parts(items, most))
