// Signs a user in with the 1.x SDK's client and calls `buy`. Its arguments are the server and the user.

import assert from "node:assert/strict";
import { type OAuthDiscoveryState, UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/sdk/shared/auth.js";
import { User } from "./user.ts";

const [url, login] = process.argv.slice(2);
const authProvider = new User<OAuthClientInformationMixed, OAuthTokens, OAuthDiscoveryState>(login);
const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const client = new Client({ name: "node1", version: "1" });

const refused = transport();
await assert.rejects(client.connect(refused), UnauthorizedError);
await refused.finishAuth(authProvider.callback.get("code") ?? "");
await client.connect(transport());
console.log(JSON.stringify(await client.callTool({ name: "buy", arguments: {} })));
await client.close();
