"""The rules for JSON-RPC batches, which both MCP transports follow."""

from typing import Any

PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32602, -32603
MAX_BATCH = 100  # its answers are all held until the last is ready
BATCH_CONCURRENCY = 8  # so that one batch leaves threads for other clients

Message = dict[str, Any]


def error(request_id: object, code: int, message: str) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def check_batch(batch: list[Any]) -> Message | None:
    """The one error that answers a batch that is refused altogether."""
    if 0 < len(batch) <= MAX_BATCH:
        return None
    return error(None, INVALID_REQUEST, f"Send from 1 to {MAX_BATCH} messages in a batch.")


def split_batch(batch: list[Any]) -> tuple[list[Message], list[Message]]:
    """The valid members, and an error for each of the others."""
    checked = [(member, _check_member(member)) for member in batch]
    return [member for member, refusal in checked if not refusal], [refusal for _, refusal in checked if refusal]


def _check_member(member: Any) -> Message | None:
    """The error that answers a member of a batch, unless it is a request, a notification or a response."""
    if not isinstance(member, dict):
        return error(None, INVALID_REQUEST, "Send only JSON-RPC objects in a batch.")
    if "method" not in member and ("result" in member or "error" in member):
        return None

    request_id = member.get("id")
    if "id" in member and type(request_id) not in (str, int):
        return error(None, INVALID_REQUEST, "Give a request a string or an integer as its id.")
    if member.get("jsonrpc") != "2.0" or not isinstance(member.get("method"), str):
        return error(request_id, INVALID_REQUEST, 'Give each message "jsonrpc": "2.0" and the name of a method.')
    if not isinstance(member.get("params"), dict | None):
        return error(request_id, INVALID_REQUEST, "Give params as an object.")
    if member["method"] == "initialize":
        return error(request_id, INVALID_REQUEST, "Send initialize by itself, not in a batch.")
    return None


def is_request(message: Message) -> bool:
    return message.get("method") is not None and "id" in message
