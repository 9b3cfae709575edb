"""How large a query the planner takes on."""

MAX_CHARACTERS = 1_000_000
MAX_PARTS = 2_000


class TooLarge(Exception):
    pass


def check_length(sql: str) -> None:
    if len(sql) > MAX_CHARACTERS:
        raise TooLarge(f"its SQL is longer than the limit of {MAX_CHARACTERS:,} characters")


class Budget:
    def __init__(self) -> None:
        self._left = MAX_PARTS

    def spend(self, parts: int) -> None:
        self._left -= parts
        if self._left < 0:
            raise TooLarge(f"it is past the limit of {MAX_PARTS:,} SELECTs, joins and grouping sets")
