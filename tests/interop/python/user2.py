"""Signs a user in with the 2.x SDK's client and calls `buy`.

Its arguments are the server, the user, and the command that stands in for a browser.
"""

import asyncio
import subprocess
import sys

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


async def main(url: str, login: str, *browser: str) -> None:
    def visit(start: str) -> None:
        callback = subprocess.check_output([*browser, start, login], text=True)
        httpx2.get(callback.strip(), trust_env=False)

    auth = BrowserAuth("python", open_url=lambda start: asyncio.to_thread(visit, start))
    async with (
        httpx2.AsyncClient(auth=auth, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        result = await client.call_tool("buy", {})
        print(result.model_dump_json(by_alias=True, exclude_none=True))


asyncio.run(main(*sys.argv[1:]))
