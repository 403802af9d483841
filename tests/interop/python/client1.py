"""Carries out a plan (see ../clients.rs) with the 1.x SDK's client."""

import asyncio
import json
import sys
from typing import Any

from mcp import ClientSession, StdioServerParameters, stdio_client, types


async def accept(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"name": "Ada", "approve": True})


async def main(plan: dict[str, Any]) -> None:
    gateway = StdioServerParameters(command=plan["command"], args=plan["args"], env=plan["env"])
    async with (
        stdio_client(gateway) as (read, write),
        ClientSession(read, write, elicitation_callback=accept) as client,
    ):
        revision = (await client.initialize()).protocolVersion
        wanted = {call["name"] for call in plan["calls"]}
        while not wanted <= {tool.name for tool in (await client.list_tools()).tools}:
            await asyncio.sleep(0.2)
        results = [await client.call_tool(c["name"], c["arguments"]) for c in plan["calls"]]
    dumped = [result.model_dump(mode="json", by_alias=True) for result in results]
    print(json.dumps({"revision": revision, "results": dumped}))


asyncio.run(main(json.load(sys.stdin)))
