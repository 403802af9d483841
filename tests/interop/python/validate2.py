"""Checks messages against the 2.x SDK's model of their revision, and prints each fault.

Each line of input is {"revision", "sender", "method", "message"}; a reply has its request's method.
"""

import json
import sys
from typing import Any

from mcp_types import jsonrpc, methods
from pydantic import TypeAdapter, ValidationError

SURFACES: dict[tuple[str, str], Any] = {
    ("server", "result"): methods.SERVER_RESULTS,
    ("server", "request"): methods.SERVER_REQUESTS,
    ("server", "notification"): methods.SERVER_NOTIFICATIONS,
    ("client", "result"): methods.CLIENT_RESULTS,
    ("client", "request"): methods.CLIENT_REQUESTS,
    ("client", "notification"): methods.CLIENT_NOTIFICATIONS,
}


def validate(revision: str, sender: str, method: str, message: dict[str, Any]) -> None:
    if "error" in message:
        model, body = jsonrpc.JSONRPCError, message
    elif "result" in message:
        model, body = SURFACES[sender, "result"][method, revision], message["result"]
    else:
        kind = "request" if "id" in message else "notification"
        model, body = SURFACES[sender, kind][method, revision], message
    TypeAdapter(model).validate_json(json.dumps(body), strict=True, by_name=False)


for line in sys.stdin:
    try:
        validate(**json.loads(line))
    except (KeyError, ValidationError) as fault:
        print(f"{line[:600]}\n{type(fault).__name__}: {fault}\n")
