// An OpenID provider on loopback whose users and clients are all in the group "research". Prints its
// address. Like many providers, it gives a user no token unless the host asks for a scope.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import Provider from "oidc-provider";

// The provider writes its notices to stdout.
console.info = console.error;

const scope = "tools";
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const provider = new Provider(issuer, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  clients: ["node", "python"].map((name) => ({
    client_id: name,
    client_secret: `${name}-secret`,
    grant_types: ["client_credentials"],
    redirect_uris: [],
    response_types: [],
  })),
  scopes: ["openid", "offline_access", scope],
  pkce: { required: () => true },
  extraTokenClaims: () => ({ groups: ["research"] }),
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: true },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ audience, scope, accessTokenFormat: "jwt" }),
    },
  },
});
server.on("request", provider.callback());
console.log(JSON.stringify({ issuer }));
