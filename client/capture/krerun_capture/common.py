"""What the driver's files share."""

from typing import Any, Literal

Json = dict[str, Any]


class Stop(Exception):
    """Ends the driver with a message for the user. The kind decides krerun's exit code."""

    def __init__(self, kind: Literal["wrong", "refused", "environment"], message: str, remedy: str) -> None:
        super().__init__(message)
        self.report: Json = {"kind": kind, "message": message, "remedy": remedy}
