"""Why a table does not answer a query."""


class Refusal(Exception):
    """EXPLAIN shows the message after the table's name."""

    def __init__(self, reason: str, is_for_any_constants: bool = False) -> None:
        super().__init__(reason)
        self.is_for_any_constants = is_for_any_constants
        """Whether it also holds for the queries that differ from this one only in their constants."""
