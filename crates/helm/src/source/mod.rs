//! Where charts come from.

mod cache;
mod directory;
mod index;
mod oci;
mod repository;
mod version;
mod web;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use eks_chart::Chart;
use tokio::sync::{Mutex, OnceCell};

use crate::{Error, Result};
use cache::Cache;
use repository::Location;
pub use repository::Repository;
pub use web::Network;
use web::Web;

const MAX_ARCHIVE_BYTES: usize = 20 << 20;

/// One chart in a repository.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub repository: Repository,
    pub name: String,
    /// An exact version, with or without a leading `v`. `None` is the newest stable one.
    pub version: Option<String>,
    pub credentials: Option<Credentials>,
}

impl Source {
    /// Refuses a name that no chart can have. Reads nothing.
    pub fn check_name(name: &str) -> Result<()> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(allowed) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{name:?} is not a chart name: use letters, digits, '-', '_' and '.', and put any path in the repository"
        )))
    }

    fn not_found(&self, hint: &str) -> Error {
        Error::ChartNotFound {
            name: self.name.clone(),
            repository: self.repository.to_string(),
            hint: hint.to_owned(),
        }
    }

    /// Picks the wanted version out of those on offer.
    fn choose<T>(&self, mut offers: Vec<(String, T)>) -> Result<T> {
        let versions: Vec<&str> = offers.iter().map(|(version, _)| version.as_str()).collect();
        match version::select(&versions, self.version.as_deref()) {
            Some(position) => Ok(offers.swap_remove(position).1),
            None => Err(Error::VersionNotFound {
                name: self.name.clone(),
                version: self.version.clone(),
                repository: self.repository.to_string(),
                nearest: version::nearest(&versions, self.version.as_deref()),
            }),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Credentials {
    pub username: String,
    pub password: String,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").field("username", &self.username).finish_non_exhaustive()
    }
}

/// Downloads charts. Keep one for the whole run: it fetches each source once.
pub struct Fetcher {
    web: Web,
    cache: Cache,
    charts: Mutex<HashMap<Source, Arc<OnceCell<Arc<Chart>>>>>,
}

impl Fetcher {
    /// Opens no connection and no file.
    pub fn new(network: Network) -> Self {
        Self { web: Web::new(network), cache: Cache::for_user(), charts: Mutex::default() }
    }

    /// Keeps downloads in `directory` instead of the user's cache, or nowhere.
    pub fn with_cache(self, directory: Option<PathBuf>) -> Self {
        Self { cache: Cache { directory }, ..self }
    }

    pub async fn fetch(&self, source: &Source) -> Result<Arc<Chart>> {
        Source::check_name(&source.name)?;
        let cell = self.charts.lock().await.entry(source.clone()).or_default().clone();
        let chart = cell.get_or_try_init(|| async { self.load(source).await.map(Arc::new) }).await?.clone();
        if source.version.is_none() {
            // Whoever has learned the newest version asks for it by its number next.
            let numbered = Source { version: Some(chart.metadata.version.clone()), ..source.clone() };
            self.charts.lock().await.entry(numbered).or_insert(cell);
        }
        Ok(chart)
    }

    async fn load(&self, source: &Source) -> Result<Chart> {
        let archive = match &source.repository.0 {
            Location::Registry(url) => oci::download(&self.web, &self.cache, url, source).await?,
            Location::Index(url) => index::download(&self.web, &self.cache, url, source).await?,
            Location::Directory(path) => return directory::load(path, source),
        };
        Chart::from_archive(&archive).map_err(|cause| Error::chart(&source.name, cause))
    }
}
