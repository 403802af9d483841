//! `gateway wrap --url`: the options that name a remote server and the variables with its secrets.

use super::error::unusable;
use super::{Environment, LoadError, OAuthSettings, Remote, secrets};

/// No option takes a secret, since every user of a machine can read a command line.
#[derive(Debug, Clone, Default, PartialEq, Eq, clap::Args)]
#[group(id = "remote", conflicts_with = "command")]
#[command(next_help_heading = "A remote server")]
pub struct RemoteOptions {
    /// The address of a remote server, in place of a command
    #[arg(long, conflicts_with = "url_env")]
    pub url: Option<String>,
    /// The variable that holds the address, for one with a key in it
    #[arg(long, value_name = "VARIABLE")]
    pub url_env: Option<String>,
    /// Send a header whose value is in a variable; may be repeated
    #[arg(long, value_name = "HEADER=VARIABLE")]
    pub header_env: Vec<String>,
    /// Send the token in this variable as `Authorization: Bearer`
    #[arg(long, value_name = "VARIABLE")]
    pub bearer_env: Option<String>,
    /// Try the older HTTP+SSE transport first
    #[arg(long)]
    pub sse: bool,
    /// The OAuth client that you registered
    #[arg(long, value_name = "ID")]
    pub client_id: Option<String>,
    /// The variable that holds that client's secret
    #[arg(long, value_name = "VARIABLE")]
    pub client_secret_env: Option<String>,
    /// An OAuth scope for `gateway login` to ask for; may be repeated
    #[arg(long)]
    pub scope: Vec<String>,
    /// The port to which the browser comes back in `gateway login`
    #[arg(long, value_name = "PORT")]
    pub callback_port: Option<u16>,
    /// The redirect address that you registered for that client
    #[arg(long, value_name = "URL")]
    pub redirect_uri: Option<String>,
    /// The `issuer` in the OAuth server's metadata, if it differs from that server's address
    #[arg(long, value_name = "URL")]
    pub issuer: Option<String>,
}

impl RemoteOptions {
    pub fn names_a_server(&self) -> bool {
        self.url.is_some() || self.url_env.is_some()
    }

    /// Each header with its variable, or `None` if one is not written as `HEADER=VARIABLE`.
    pub fn header_variables(&self) -> Option<Vec<(&str, &str)>> {
        let is_name = |name: &str| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b':')
        };
        let pairs = self.header_env.iter().map(|pair| pair.split_once('='));
        pairs.map(|pair| pair.filter(|(header, name)| is_name(header) && is_name(name))).collect()
    }

    /// The server, and the secrets in its settings.
    pub(super) fn resolve(
        &self,
        environment: &Environment,
    ) -> Result<(Remote, Vec<String>), LoadError> {
        let given = |name: &str| environment.get(name).map(str::trim).filter(|it| !it.is_empty());
        // The name is not repeated unless it looks like one, as it may be the secret by mistake.
        let required = |flag: &str, name: &str| {
            let is_name = name.chars().all(|it| matches!(it, 'A'..='Z' | '0'..='9' | '_'));
            let variable = if is_name { name } else { "the variable" };
            given(name).map(str::to_owned).ok_or_else(|| {
                let hint = "set it in the entry's `env`; hosts pass on few variables";
                unusable(&format!("{variable}, which {flag} names, is not set"), hint)
            })
        };
        let url = match (&self.url, &self.url_env) {
            (Some(url), _) if !secrets::in_url(url).is_empty() => {
                let hint = "put the address in a variable, and name that with --url-env";
                return Err(unusable("--url has a key in it, which others could read", hint));
            }
            (Some(url), _) => url.trim().to_owned(),
            (None, name) => required("--url-env", name.as_deref().unwrap_or_default())?,
        };
        if !url::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            let hint = "write it as https://search.example/mcp";
            return Err(unusable("the address is not a whole http:// or https:// one", hint));
        }
        let variables = self.header_variables().ok_or_else(|| {
            let hint = "write it as --header-env X-Api-Key=SEARCH_KEY";
            unusable("--header-env takes a header's name and a variable's name", hint)
        })?;
        let mut headers = Vec::new();
        for (header, name) in variables {
            match given(name) {
                Some(value) => headers.push((header.to_owned(), value.to_owned())),
                None => tracing::warn!("{header} is not sent, as its variable is not set"),
            }
        }
        if let Some(name) = &self.bearer_env {
            let token = required("--bearer-env", name)?;
            headers.push(("Authorization".into(), format!("Bearer {token}")));
        }
        let client_secret = self.client_secret_env.as_ref();
        let oauth = OAuthSettings {
            client_id: self.client_id.clone(),
            client_secret: client_secret
                .map(|it| required("--client-secret-env", it))
                .transpose()?,
            scopes: Some(self.scope.clone()).filter(|scopes| !scopes.is_empty()),
            callback_port: self.callback_port,
            redirect_uri: self.redirect_uri.clone(),
            issuer: self.issuer.clone(),
            host_file: None,
        };
        let mut found = secrets::in_named(headers.iter().map(|(name, value)| (&**name, &**value)));
        found.extend(secrets::in_url(&url).into_iter().chain(oauth.client_secret.clone()));
        Ok((Remote { url, headers, sse: self.sse, oauth }, found))
    }
}
