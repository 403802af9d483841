// Carries out a plan with the 2.x SDK's client. Its argument is "legacy" or "auto".

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { acceptance, carryOut, plan } from "./plan.ts";

const mode = process.argv[2] === "auto" ? "auto" : "legacy";
const client = new Client(
  { name: "node2", version: "1" },
  { capabilities: { elicitation: {} }, versionNegotiation: { mode } },
);
client.setRequestHandler("elicitation/create", () => acceptance);
await client.connect(new StdioClientTransport(plan));
await carryOut(client, client.getNegotiatedProtocolVersion());
