// For the benchmarks: reads a file through the filesystem server once for each line of input, and
// prints the time and the result. Its arguments are the file, and then the server's command.

import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [path, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "bench", version: "1" });
await client.connect(new StdioClientTransport({ command, args, stderr: "ignore" }));
await client.listTools();

for await (const _ of createInterface({ input: process.stdin })) {
  const began: bigint = process.hrtime.bigint();
  const result = await client.callTool({ name: "read_text_file", arguments: { path } });
  const nanoseconds: number = Number(process.hrtime.bigint() - began);
  console.log(JSON.stringify({ nanoseconds, result }));
}
await client.close();
