//! The principals who may connect now, each with its sessions. They come and go while serving.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

use super::rejection::Rejection;
use super::tenant::Tenant;
use crate::call::Services;
use crate::config::{Principal, Roster};
use crate::downstream::Grace;
use crate::http::access::authenticate;
use crate::http::settings::server_that_inherits_a_token;
use crate::http::sign_in::User;
use crate::os::terminal::one_line;

pub struct Members {
    services: Arc<Services>,
    max_sessions: usize,
    state: Mutex<State>,
    /// The tenants that have left and are still stopping their servers.
    leaving: TaskTracker,
}

struct State {
    roster: Arc<Roster>,
    /// Serves everybody until the first principal is defined, and never again after that.
    anyone: Option<Arc<Tenant>>,
    /// By name.
    listed: HashMap<String, Member>,
    /// By user and groups, since two tokens of one user may name different groups.
    signed_in: HashMap<(String, Vec<String>), Member>,
    is_stopping: bool,
}

struct Member {
    principal: Principal,
    tenant: Arc<Tenant>,
}

impl Members {
    pub fn new(services: &Arc<Services>, max_sessions: usize) -> Self {
        let roster = Arc::new(Roster::of(services.config()));
        let is_open = roster.principals.is_empty() && services.config().auth.is_none();
        let anyone = is_open.then(|| Tenant::new(services.clone(), None, max_sessions));
        let members = Self {
            services: services.clone(),
            max_sessions,
            state: Mutex::new(State {
                roster: roster.clone(),
                anyone,
                listed: HashMap::new(),
                signed_in: HashMap::new(),
                is_stopping: false,
            }),
            leaving: TaskTracker::new(),
        };
        members.apply(roster);
        members
    }

    /// The tenant of whoever bears a token from the config.
    pub fn find(&self, headers: &HeaderMap) -> Result<Arc<Tenant>, Rejection> {
        let state = self.state.lock();
        let principals = &state.roster.principals;
        let listed = authenticate(principals, headers)
            .and_then(|place| state.listed.get(&principals[place].name))
            .map(|member| &member.tenant);
        listed.or(state.anyone.as_ref()).cloned().ok_or_else(|| {
            let message = "Send a principal's token as `Authorization: Bearer TOKEN`";
            Rejection::new(StatusCode::UNAUTHORIZED, message)
        })
    }

    /// The tenant of a user with a valid token from the provider.
    pub fn welcome(&self, user: User) -> Result<Arc<Tenant>, Rejection> {
        let mut state = self.state.lock();
        if state.is_stopping {
            let message = "The gateway is stopping. Nothing was sent.";
            return Err(Rejection::new(StatusCode::SERVICE_UNAVAILABLE, message));
        }
        let principal = state.roster.signed_in(&user.name, &user.groups).ok_or_else(|| {
            let message = "The token's user and groups must be names of one line and 1 to 200 \
                           characters, and the user must not be a principal in the config.";
            Rejection::new(StatusCode::FORBIDDEN, message)
        })?;
        let key = (user.name, principal.groups.clone());
        if let Some(member) = state.signed_in.get(&key) {
            return Ok(member.tenant.clone());
        }
        let member = match state.signed_in.iter().find(|((name, _), _)| *name == key.0) {
            Some((_, same)) => Member { tenant: same.tenant.sibling(principal.clone()), principal },
            None => self.admit(principal),
        };
        Ok(state.signed_in.entry(key).or_insert(member).tenant.clone())
    }

    /// Forgets the signed-in users who have no session and no request on its way to one.
    pub fn forget_absent(&self) {
        let mut state = self.state.lock();
        let absent = state.signed_in.extract_if(|_, member| {
            Arc::strong_count(&member.tenant) == 1 && member.tenant.open_sessions() == 0
        });
        absent.for_each(|(_, member)| self.dismiss(member.tenant));
    }

    pub fn all(&self) -> Vec<Arc<Tenant>> {
        let state = self.state.lock();
        let named = state.listed.values().chain(state.signed_in.values());
        named.map(|member| &member.tenant).chain(&state.anyone).cloned().collect()
    }

    /// Admits nobody new, and gives those who are here.
    pub fn shut(&self) -> Vec<Arc<Tenant>> {
        self.state.lock().is_stopping = true;
        self.all()
    }

    /// Waits until the servers of those who were removed have stopped.
    pub async fn left(&self) {
        self.leaving.close();
        self.leaving.wait().await;
    }

    /// Puts each edit of the principals and groups into force, even if no request comes.
    pub async fn follow_edits(&self) {
        let mut edits = self.services.roster_changes();
        edits.mark_changed();
        while edits.changed().await.is_ok() {
            self.take_edit();
        }
    }

    /// Puts the latest principals and groups into force, unless they are already.
    pub fn take_edit(&self) {
        let roster = self.services.roster();
        let is_due = |state: &State| !state.is_stopping && !Arc::ptr_eq(&state.roster, &roster);
        if !is_due(&self.state.lock()) {
            return;
        }
        for warning in roster.warnings(self.services.config().auth.is_some()) {
            tracing::warn!("{}", one_line(&warning));
        }
        self.apply(roster);
    }

    fn apply(&self, roster: Arc<Roster>) {
        let state = &mut *self.state.lock();
        if state.is_stopping {
            return;
        }
        if let Some(anyone) = state.anyone.take_if(|_| !roster.principals.is_empty()) {
            self.dismiss(anyone);
        }
        let mut before = std::mem::take(&mut state.listed);
        for principal in roster.principals.iter().filter(|it| self.may_connect(it)) {
            let principal = roster.with_group_tools(principal.clone());
            let member = match before.remove(&principal.name) {
                Some(old) if old.can_stay_as(&principal) => Member { principal, ..old },
                Some(old) => {
                    self.dismiss(old.tenant);
                    self.admit(principal)
                }
                None => self.admit(principal),
            };
            state.listed.insert(member.principal.name.clone(), member);
        }
        before.into_values().for_each(|member| self.dismiss(member.tenant));
        let outdated = state.signed_in.extract_if(|(user, groups), member| {
            roster.signed_in(user, groups).is_none_or(|new| !member.can_stay_as(&new))
        });
        outdated.for_each(|(_, member)| self.dismiss(member.tenant));
        state.roster = roster;
    }

    fn may_connect(&self, principal: &Principal) -> bool {
        if principal.has_a_users_name(self.services.config()) {
            tracing::error!(
                "{} is locked out: `sso:` names are for signed-in users",
                principal.name
            );
            return false;
        }
        let own = std::slice::from_ref(principal);
        if let Some(server) = server_that_inherits_a_token(self.services.config(), own) {
            let (name, server) = (&principal.name, &server.name);
            tracing::error!("{name} is locked out: the server {server} would inherit its token");
            return false;
        }
        !principal.token_sha256.is_empty()
    }

    fn admit(&self, principal: Principal) -> Member {
        let tenant = Tenant::new(self.services.clone(), Some(principal.clone()), self.max_sessions);
        Member { principal, tenant }
    }

    fn dismiss(&self, tenant: Arc<Tenant>) {
        tenant.dismiss();
        self.leaving.spawn(async move { tenant.close(Grace::HURRIED).await });
    }
}

impl Member {
    /// A session keeps the tools and groups that it began with, and any token may have opened it.
    fn can_stay_as(&self, new: &Principal) -> bool {
        let old = &self.principal;
        old.tools == new.tools
            && old.groups == new.groups
            && old.token_sha256.iter().all(|token| new.token_sha256.contains(token))
    }
}
