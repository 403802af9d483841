"""A server on the 2.x SDK, which speaks both eras. Its argument is "stdio" or "http"."""

import socket
import sys
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("python2")


class Person(BaseModel):
    name: str


def ask() -> Elicit[Person]:
    return Elicit("Who are you?", Person)


@server.tool()
def greet(person: Annotated[Person, Resolve(ask)]) -> str:
    return f"Hello, {person.name}"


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
