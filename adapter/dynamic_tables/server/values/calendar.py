"""The text of dates and times, over a range far wider than that of Python's own."""

from __future__ import annotations

from datetime import date

SECOND, DAY = 1_000_000, 86_400_000_000
DAYS_TO_2000 = 10_957
"""DuckDB counts from 1970, and PostgreSQL from 2000."""
EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
DAYS_IN_400_YEARS = 146_097


def date_text(days: int) -> tuple[str, bool]:
    """And whether it is BC."""
    # The calendar repeats every 400 years.
    cycles, rest = divmod(days + EPOCH_ORDINAL - 1, DAYS_IN_400_YEARS)
    day = date.fromordinal(rest + 1)
    year = day.year + 400 * cycles
    return f"{year if year > 0 else 1 - year:04d}-{day.month:02d}-{day.day:02d}", year <= 0


def time_text(microseconds: int) -> str:
    seconds, fraction = divmod(microseconds, SECOND)
    text = f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"
    return f"{text}.{fraction:06d}".rstrip("0") if fraction else text


def offset_text(seconds_east: int) -> str:
    text = time_text(abs(seconds_east) * SECOND).removesuffix(":00").removesuffix(":00")
    return ("-" if seconds_east < 0 else "+") + text


def interval_text(months: int, days: int, microseconds: int) -> str:
    years = int(months / 12)
    parts, follows_negative = [], False
    for amount, unit in ((years, "year"), (months - 12 * years, "mon"), (days, "day")):
        if amount:
            parts.append(f"{amount:{'+' if follows_negative else '-'}} {unit}{'' if amount == 1 else 's'}")
            follows_negative = amount < 0
    if microseconds or not parts:
        parts.append(("-" if microseconds < 0 else "+" if follows_negative else "") + time_text(abs(microseconds)))
    return " ".join(parts)
