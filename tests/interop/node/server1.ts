// A server on the 1.x SDK. Its argument is "stdio" or "http".

import { randomUUID } from "node:crypto";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";
import { listen, question, text } from "./serving.ts";

function build(): McpServer {
  const server = new McpServer({ name: "node1", version: "1" });
  const inputSchema = { a: z.number(), b: z.number() };
  server.registerTool("add", { inputSchema }, ({ a, b }) => text(a + b));
  server.registerTool("bulk", {}, () => text("line\n".repeat(20_000)));
  server.registerTool("greet", {}, async ({ requestId }) => {
    const answer = await server.server.elicitInput(question, { relatedRequestId: requestId });
    return text(`Hello, ${answer.content?.name}`);
  });
  return server;
}

if (process.argv[2] === "http") {
  const sessions = new Map<unknown, StreamableHTTPServerTransport>();
  listen(async (request, response) => {
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (!transport) {
      const id = randomUUID();
      transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => id });
      sessions.set(id, transport);
      await build().connect(transport);
    }
    await transport.handleRequest(request, response);
  });
} else {
  await build().connect(new StdioServerTransport());
}
