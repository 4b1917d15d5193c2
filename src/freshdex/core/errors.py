"""The one error that users see."""

from typing import Any, Literal

ErrorCode = Literal[
    "bad_request",
    "bad_pattern",
    "bad_root",
    "bad_settings",
    "not_found",
    "too_large",
    "unauthorized",
    "forbidden",
    "newer_format",
    "storage",
    "git",
    "provider",
    "service",
]


class FreshdexError(Exception):
    """A failure the user can act on. The message says what to do."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    def to_dict(self) -> dict[str, Any]:
        return {"error": {"code": self.code, "message": self.message}}
