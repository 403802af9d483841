// A server on the 2.x SDK: both eras with the argument "stdio", only the modern one with "http".

import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  acceptedContent,
  createMcpHandler,
  inputRequired,
  McpServer,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";
import { listen, question, text } from "./serving.ts";

function build(): McpServer {
  const server = new McpServer({ name: "node2", version: "1" });
  const inputSchema = z.object({ a: z.number(), b: z.number() });
  server.registerTool("add", { inputSchema }, ({ a, b }) => text(a + b));
  server.registerTool("bulk", {}, () => text("line\n".repeat(20_000)));
  server.registerTool("greet", {}, (context) => {
    const person = acceptedContent(context.mcpReq.inputResponses, "person");
    if (person) return text(`Hello, ${person.name}`);
    return inputRequired({ inputRequests: { person: inputRequired.elicit(question) } });
  });
  return server;
}

if (process.argv[2] === "http") {
  listen(toNodeHandler(createMcpHandler(build, { legacy: "reject" })));
} else {
  serveStdio(build);
}
