"""to_char, to_date and to_timestamp with a literal format, as BI tools write their time filters."""

from __future__ import annotations

import re

from dynamic_tables.names import literal
from dynamic_tables.server.postgres.draft import Draft
from dynamic_tables.server.postgres.references import calls

# Only the fields that both print alike, so that any other format stays an error. The longer come first.
_FIELDS = {"YYYY": "%Y", "HH24": "%H", "HH12": "%I", "DDD": "%j", "Mon": "%b", "MM": "%m", "DD": "%d", "HH": "%I"}
_FIELDS |= {"MI": "%M", "SS": "%S", "MS": "%g", "US": "%f", "AM": "%p", "PM": "%p", "Dy": "%a", '"T"': "T"}
_FIELD = re.compile("|".join(_FIELDS))
_FORMAT = re.compile(rf"(?!.*SSS)(?:{_FIELD.pattern}|[-/:., ])++")
_FUNCTIONS = {"to_char": ("strftime", ""), "to_date": ("strptime", "DATE"), "to_timestamp": ("strptime", "TIMESTAMPTZ")}


def date_formats(draft: Draft) -> None:
    for first, at in calls(draft, *_FUNCTIONS):
        closing = draft.partner(at + 1)
        template = draft.string(closing - 1) if draft[closing - 2] == "," else None
        if template and _FIELD.search(template) and _FORMAT.fullmatch(template):
            function, result = _FUNCTIONS[draft.name(at)]
            if result and "YYYY" not in template:
                continue  # The two assume different years.
            draft.replace(first, at, function)
            draft.replace(closing - 1, closing - 1, literal(_FIELD.sub(lambda field: _FIELDS[field[0]], template)))
            if result:
                draft.wrap(first, closing, "CAST(", f" AS {result})")
            draft.name_output(first, closing, draft.name(at))
