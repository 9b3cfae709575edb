"""What a text may refer to, judged by its words alone."""

from __future__ import annotations

import re
from collections.abc import Iterable

from dynamic_tables.names import fold


def mentions(text: str, name: str) -> bool:
    text = text.replace('""', '"')
    return fold(name) in fold(text) and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.I))


def with_definitions(sql: str, definitions: Iterable[tuple[str, str]]) -> str:
    """The text, followed by that of every view and macro that it may reach. `definitions` are names and texts."""
    texts, unused = [sql], dict(enumerate(definitions))
    for text in texts:
        named = [place for place, (name, _) in unused.items() if mentions(text, name)]
        texts += [unused.pop(place)[1] for place in named]
    return "\n".join(texts)
