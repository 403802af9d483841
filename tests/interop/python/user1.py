"""Signs a user in with the 1.x SDK's client and calls `buy`.

Its arguments are the server, the user, and the command that stands in for a browser.
"""

import asyncio
import sys
from urllib.parse import parse_qsl, urlsplit

import anyio
import httpx
from mcp import ClientSession
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata, OAuthToken


class NoStorage:
    """The SDK holds on to what it gets for as long as it runs."""

    async def get_tokens(self) -> None:
        pass

    async def set_tokens(self, tokens: OAuthToken) -> None:
        pass

    async def get_client_info(self) -> None:
        pass

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        pass


async def main(url: str, login: str, *browser: str) -> None:
    query: dict[str, str] = {}

    async def visit(start: str) -> None:
        callback = await anyio.run_process([*browser, start, login], stderr=None)
        query.update(parse_qsl(urlsplit(callback.stdout.decode().strip()).query))

    async def answer() -> tuple[str, str]:
        return query["code"], query["state"]

    metadata = OAuthClientMetadata.model_validate({"redirect_uris": ["http://127.0.0.1/callback"]})
    auth = OAuthClientProvider(url, metadata, NoStorage(), visit, answer)
    async with (
        httpx.AsyncClient(auth=auth, timeout=60, trust_env=False) as http,
        streamable_http_client(url, http_client=http) as (read, write, _),
        ClientSession(read, write) as client,
    ):
        await client.initialize()
        result = await client.call_tool("buy", {})
        print(result.model_dump_json(by_alias=True, exclude_none=True))


asyncio.run(main(*sys.argv[1:]))
