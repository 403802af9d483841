// What a host keeps for one user while either SDK signs them in. It starts out knowing nothing.

import { signIn } from "./browser.ts";

export class User<Registration, Tokens, Discovery> {
  redirectUrl = "http://127.0.0.1/callback";
  clientMetadata = {
    client_name: "node",
    redirect_uris: [this.redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "none",
  };
  /** What the browser brought back. */
  callback = new URLSearchParams();
  #login: string;
  #registration?: Registration;
  #tokens?: Tokens;
  #discovery?: Discovery;
  #verifier = "";

  constructor(login: string) {
    this.#login = login;
  }

  clientInformation = () => this.#registration;
  saveClientInformation = (registration: Registration) => void (this.#registration = registration);
  tokens = () => this.#tokens;
  saveTokens = (tokens: Tokens) => void (this.#tokens = tokens);
  discoveryState = () => this.#discovery;
  saveDiscoveryState = (discovery: Discovery) => void (this.#discovery = discovery);
  codeVerifier = () => this.#verifier;
  saveCodeVerifier = (verifier: string) => void (this.#verifier = verifier);

  async redirectToAuthorization(url: URL): Promise<void> {
    this.callback = (await signIn(url, this.#login)).searchParams;
  }
}
