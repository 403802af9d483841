"""A server on the 1.x SDK. Its argument is "stdio" or "http"."""

import socket
import sys
from typing import Any

import uvicorn
from mcp.server.fastmcp import Context, FastMCP
from pydantic import BaseModel

server = FastMCP("python1")


class Person(BaseModel):
    name: str


@server.tool()
async def greet(context: Context[Any, Any, Any]) -> str:
    answer = await context.elicit("Who are you?", Person)
    return f"Hello, {answer.data.name}" if answer.action == "accept" else "No answer"


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


@server.tool()
def bulk() -> str:
    return "line\n" * 20_000


if sys.argv[1] == "http":
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
