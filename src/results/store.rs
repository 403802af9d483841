//! The store as the rest of the gateway uses it. Large and blocking work leaves the relay's thread.

use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use tokio::sync::Notify;

use super::bounds::Bounds;
use super::error::StoreError;
use super::file::{Draft, Header, Origin, Stored};
use super::folder::{Folder, Pruned};
use super::id::Id;
use super::layout::{Layout, Part};
use super::replacement::{self, MESSAGE_LIMIT, Plan};
use super::request::{Request, Selection};
use super::segment::total_bytes;
use super::sharing::SharedCopies;
use super::tokens::estimate_tokens;
use super::viewer::Viewer;
use super::worker::Job;
use super::{read, reference, saved, sharing};
use crate::config::ResultSettings;
use crate::policy::Refusal;
use crate::wire::{Raw, RawBuf};
use crate::worker::{Turn, Turns};

/// A result up to this size is measured sooner than another thread could be woken.
const SMALL: u64 = 64 * 1024;
/// Without a bound, the runtime would start hundreds of threads for a burst and keep their memory.
const MAX_THREADS: usize = 8;

#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    folder: Folder,
    settings: ResultSettings,
    shared_through: OnceLock<Arc<dyn SharedCopies>>,
    /// Reads have threads of their own, so that they never hold up a result on its way out.
    writers: Turns,
    readers: Turns,
    searches: Turns,
    copy_saved: Arc<Notify>,
}

/// What the host gets in place of a result.
#[derive(Debug, Default)]
pub struct Delivery {
    /// `None` means to send the server's own.
    pub replacement: Option<RawBuf>,
    pub id: Option<String>,
    pub tokens: u64,
    pub tokens_saved: u64,
}

impl Store {
    /// Touches no disk.
    pub fn new(state_dir: &Path, settings: &ResultSettings) -> Self {
        let folder = Folder::new(state_dir.join("results"));
        Self(Arc::new(Shared {
            folder,
            settings: settings.clone(),
            shared_through: OnceLock::new(),
            writers: Turns::for_threads(MAX_THREADS),
            readers: Turns::for_threads(MAX_THREADS),
            searches: Turns::new(),
            copy_saved: Arc::default(),
        }))
    }

    /// From now on, results are also kept in `copies`, and looked for there.
    pub fn share_through(&self, copies: Arc<dyn SharedCopies>) {
        self.0.shared_through.get_or_init(|| copies);
    }

    /// Starts a task that removes each saved copy when it expires.
    pub fn expire_saved_copies(&self) {
        let copy_saved = self.0.copy_saved.clone();
        tokio::spawn(async move { saved::remove_as_they_expire(&copy_saved).await });
    }

    /// Stores and replaces a result that passes `above`. With `None`, only images and audio
    /// that would make the message too large are taken out. This never fails a call.
    pub async fn page_out(
        &self,
        result: RawBuf,
        above: Option<u64>,
        origin: impl FnOnce() -> Origin + Send,
        viewer: Viewer,
    ) -> Delivery {
        if result.len() as u64 <= above.unwrap_or(SMALL).min(SMALL) {
            return Delivery { tokens: result_tokens(&result), ..Delivery::default() };
        }
        let origin = origin();
        let turn = self.0.writers.next(origin.principal.as_deref()).await;
        let deliver = move |store: &Self| store.deliver(&result, above, origin, viewer);
        self.off_thread(turn, deliver).await.unwrap_or_default()
    }

    /// The same for a JSON-RPC error, which stays an error.
    pub async fn page_out_error(
        &self,
        error: RawBuf,
        above: Option<u64>,
        origin: impl FnOnce() -> Origin + Send,
        viewer: Viewer,
    ) -> Delivery {
        let unchanged = Delivery { tokens: estimate_tokens(&error), ..Delivery::default() };
        if above.is_none_or(|above| error.len() as u64 <= above) {
            return unchanged;
        }
        let origin = origin();
        let turn = self.0.writers.next(origin.principal.as_deref()).await;
        let deliver = move |store: &Self| store.deliver_error(&error, above, origin, viewer);
        self.off_thread(turn, deliver).await.ok().flatten().unwrap_or(unchanged)
    }

    /// Stores a result whatever its size, and gives its id.
    pub async fn keep(&self, result: RawBuf, origin: Origin) -> Result<String, StoreError> {
        let turn = self.0.writers.next(origin.principal.as_deref()).await;
        self.off_thread(turn, move |store| {
            let layout = Layout::of(&result).ok_or(StoreError::NotAResult)?;
            Ok(store.save(&layout, &layout.parts(), None, origin)?.to_string())
        })
        .await?
    }

    /// `arguments` with each `gateway-result:<id>` replaced by that result's text, or `None`
    /// if there is none. They may grow to `limit` bytes.
    pub async fn resolve_references(
        &self,
        arguments: &Raw,
        principal: Option<&str>,
        limit: usize,
    ) -> Result<Option<RawBuf>, Refusal> {
        if !arguments.contains(reference::PREFIX) {
            return Ok(None);
        }
        let turn = self.0.readers.next(principal).await;
        let (arguments, principal) = (arguments.to_owned(), principal.map(str::to_owned));
        self.off_thread(turn, move |store| {
            reference::resolve(&arguments, limit, &|id| store.open_as(id, principal.as_deref()))
        })
        .await?
    }

    /// Answers `gateway__read_result` with a tool result. Dropping the future stops a search.
    pub async fn read(
        &self,
        arguments: Option<&Raw>,
        principal: Option<&str>,
        viewer: Viewer,
    ) -> Result<RawBuf, Refusal> {
        let job = self.job(Request::parse(arguments)?, viewer);
        let (bounds, limit) = (job.bounds.clone(), self.0.settings.read_timeout);
        let answer = tokio::time::timeout(limit, self.run(job, principal)).await;
        answer.unwrap_or_else(|_| Err(bounds.stopped(&format!("it took more than {limit:?}"))))
    }

    pub(super) fn job(&self, request: Request, viewer: Viewer) -> Job {
        let Shared { folder, settings, .. } = &*self.0;
        let bounds = Bounds {
            threshold: settings.page_out_above,
            memory: settings.read_memory,
            can_save: viewer.is_local,
        };
        Job { folder: folder.path().into(), request, bounds }
    }

    async fn run(&self, job: Job, principal: Option<&str>) -> Result<RawBuf, Refusal> {
        let Shared { readers, searches, .. } = &*self.0;
        let (id, owner) = (job.request.id.clone(), principal.map(str::to_owned));
        let open = move |store: &Self| store.open_as(&id, owner.as_deref());
        if !job.request.is_search() {
            let read = move |store: &Self| {
                let answer = read::answer(&open(store)?, &job.request, &job.bounds);
                if matches!(job.request.selection, Selection::Save) {
                    store.0.copy_saved.notify_one();
                }
                answer
            };
            return self.off_thread(readers.next(principal).await, read).await?;
        }
        let turn = searches.next(principal).await;
        // Opening checks whose result it is, fetches a shared one, and marks it as in use.
        self.off_thread(readers.next(principal).await, open).await??;
        job.run_in_worker(turn).await
    }

    /// Opens anybody's result, for the person who owns the state folder. Blocks.
    pub fn open(&self, id: &str) -> Result<Stored, StoreError> {
        self.0.folder.open(id)
    }

    /// Every result that can be read, opened one at a time and in no order. Blocks.
    pub fn list(&self) -> Result<impl Iterator<Item = Stored>, StoreError> {
        Ok(self.0.folder.ids()?.into_iter().filter_map(|id| self.open(id.as_str()).ok()))
    }

    /// Removes the results that expired, those stored at or before `stored_by`, and then the least
    /// recently used until the rest fit in `cap`. Blocks.
    pub fn prune(&self, stored_by: Option<Timestamp>, cap: u64) -> Result<Pruned, StoreError> {
        let is_old = |id: &Id| {
            stored_by.is_some_and(|limit| {
                self.open(id.as_str()).is_ok_and(|stored| stored.header.created <= limit)
            })
        };
        Ok(self.0.folder.prune(&is_old, cap)?)
    }

    /// Another principal's result does not exist, as far as this one can tell.
    fn open_as(&self, id: &str, principal: Option<&str>) -> Result<Stored, StoreError> {
        let Shared { folder, settings, shared_through, .. } = &*self.0;
        let stored = match (folder.open(id), shared_through.get()) {
            (Err(StoreError::Unknown), Some(copies)) => {
                sharing::download(folder, &**copies, id, settings.max_store, principal)?;
                folder.open(id)?
            }
            (opened, _) => opened?,
        };
        if stored.header.origin.principal.as_deref() != principal {
            return Err(StoreError::Unknown);
        }
        stored.touch();
        Ok(stored)
    }

    fn deliver(
        &self,
        result: &Raw,
        above: Option<u64>,
        origin: Origin,
        viewer: Viewer,
    ) -> Delivery {
        let Some(layout) = Layout::of(result) else { return Delivery::default() };
        let whole = layout.tokens();
        let unchanged = Delivery { tokens: whole, ..Delivery::default() };
        let Some(plan) = Plan::for_result(&layout, above, self.0.settings.preview) else {
            return unchanged;
        };
        let parts = layout.parts();
        let id = self.save(&layout, &parts, above, origin);
        let id = id.inspect_err(|error| tracing::warn!("cannot store a result: {error}")).ok();
        if id.is_none() && result.len() <= MESSAGE_LIMIT {
            return unchanged;
        }
        let replacement = plan.apply(&layout, &parts, id.as_ref(), viewer);
        let tokens = result_tokens(&replacement);
        Delivery {
            replacement: Some(replacement),
            id: id.map(|id| id.to_string()),
            tokens,
            tokens_saved: viewer.would_show(whole, layout.visible_bytes()).saturating_sub(tokens),
        }
    }

    fn deliver_error(
        &self,
        error: &Raw,
        above: Option<u64>,
        origin: Origin,
        viewer: Viewer,
    ) -> Option<Delivery> {
        let layout = Layout::of_error(error);
        let Plan::Preview(budget) = Plan::for_result(&layout, above, self.0.settings.preview)?
        else {
            return None;
        };
        let parts = layout.parts();
        let id = self.save(&layout, &parts, above, origin);
        let id = id.inspect_err(|error| tracing::warn!("cannot store an error: {error}")).ok();
        (id.is_some() || error.len() > MESSAGE_LIMIT).then_some(())?;
        let replacement = replacement::for_error(&layout, &parts, id.as_ref(), budget, viewer);
        let (whole, tokens) = (estimate_tokens(error), estimate_tokens(&replacement));
        Some(Delivery {
            replacement: Some(replacement),
            id: id.map(|id| id.to_string()),
            tokens,
            tokens_saved: viewer.would_show(whole, layout.visible_bytes()).saturating_sub(tokens),
        })
    }

    fn save(
        &self,
        layout: &Layout,
        parts: &[Part],
        threshold: Option<u64>,
        origin: Origin,
    ) -> Result<Id, StoreError> {
        let Shared { folder, settings, shared_through, .. } = &*self.0;
        let header = Header {
            origin,
            created: Timestamp::now(),
            result_bytes: layout.result.len() as u64,
            threshold,
            first_text_bytes: total_bytes(layout.first_text()),
            parts: parts.iter().map(|part| part.info.clone()).collect(),
        };
        let id = Id::new(header.created, settings.keep_for);
        let draft = Draft::new(&header, layout.result, parts)?;
        folder.add(&id, &draft, settings.max_store, header.origin.principal.as_deref())?;
        if let Some(copies) = shared_through.get() {
            sharing::upload(folder, &**copies, &id, settings.keep_for);
        }
        Ok(id)
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        turn: Turn,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T, StoreError> {
        let store = self.clone();
        let working = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&store)
        });
        Ok(working.await.map_err(io::Error::from)?)
    }
}

/// What a tool result puts into the context.
pub fn result_tokens(result: &Raw) -> u64 {
    Layout::of(result).map_or_else(|| estimate_tokens(result), |layout| layout.tokens())
}
