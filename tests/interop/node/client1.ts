// Carries out a plan with the 1.x SDK's client.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { acceptance, carryOut, plan } from "./plan.ts";

const client = new Client({ name: "node1", version: "1" }, { capabilities: { elicitation: {} } });
client.setRequestHandler(ElicitRequestSchema, () => acceptance);

let revision: string | undefined;
const transport: Transport = new StdioClientTransport(plan);
transport.setProtocolVersion = (agreed) => (revision = agreed);
await client.connect(transport);
await carryOut(client, revision);
