// The plan that a client carries out (see ../clients.rs), for either SDK.

import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";

type Call = { name: string; arguments: Record<string, unknown> };
type Plan = { command: string; args: string[]; env: Record<string, string>; calls: Call[] };

interface Connected {
  listTools(): Promise<{ tools: { name: string }[] }>;
  callTool(call: Call): Promise<unknown>;
  close(): Promise<void>;
}

export const plan: Plan = JSON.parse(await text(process.stdin));
export const acceptance = { action: "accept", content: { name: "Ada", approve: true } } as const;

export async function carryOut(client: Connected, revision: string | undefined): Promise<void> {
  for (;;) {
    const listed = new Set((await client.listTools()).tools.map((tool) => tool.name));
    if (plan.calls.every((call) => listed.has(call.name))) break;
    await setTimeout(200);
  }
  const results = [];
  for (const call of plan.calls) results.push(await client.callTool(call));
  await client.close();
  console.log(JSON.stringify({ revision, results }));
}
