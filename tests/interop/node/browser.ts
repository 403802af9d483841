// Stands in for a user with a browser. As a program, it takes the same arguments as `signIn` and
// prints its answer.

/** Fills in the provider's login and consent pages, and gives the address that leads back to the host. */
export async function signIn(start: string | URL, login: string): Promise<URL> {
  const cookies = new Map<string, string>();
  let url = new URL(start);
  let form: URLSearchParams | undefined;
  for (let step = 0; step < 20; step++) {
    if (url.searchParams.has("error")) throw new Error(`The provider refused: ${url.search}`);
    if (url.searchParams.has("code")) return url;
    const response = await fetch(url, {
      method: form ? "POST" : "GET",
      body: form,
      headers: { cookie: [...cookies.values()].join("; ") },
      redirect: "manual",
    });
    for (const [pair] of response.headers.getSetCookie().map((cookie) => cookie.split(";"))) {
      cookies.set(pair.split("=")[0], pair);
    }
    const page = await response.text();
    const next = response.headers.get("location") ?? /<form [^>]*action="(.+?)"/.exec(page)?.[1];
    if (!next) throw new Error(`${url.pathname} leads nowhere: ${page}`);
    const prompt = /name="prompt" value="(\w+)"/.exec(page)?.[1];
    form = prompt ? new URLSearchParams({ prompt, login, password: "dummy" }) : undefined;
    url = new URL(next, url);
  }
  throw new Error("The provider's pages do not end");
}

if (import.meta.main) {
  console.log((await signIn(process.argv[2], process.argv[3])).href);
}
