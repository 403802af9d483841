// What the servers on both SDKs share.

import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";

export const question = {
  message: "Who are you?",
  requestedSchema: { type: "object" as const, properties: { name: { type: "string" as const } } },
};

export function text(value: unknown) {
  return { content: [{ type: "text" as const, text: String(value) }] };
}

export function listen(handle: RequestListener): void {
  const http = createServer(handle).listen(0, "127.0.0.1", () => {
    console.log(`http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`);
  });
}
