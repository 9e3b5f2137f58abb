use std::fs;
use std::path::Path;

use eks_helm::{Credentials, Fetcher, Network, Repository, Result, Source};
use eks_sandbox::{Charts, Login, When};

use crate::charts::chart;
use crate::story::{SANDBOX, assert_fails};

pub fn source(repository: &str, name: &str, version: Option<&str>, password: Option<&str>) -> Source {
    Source {
        repository: Repository::parse(repository).unwrap(),
        name: name.to_owned(),
        version: version.map(str::to_owned),
        credentials: password
            .map(|password| Credentials { username: Charts::USERNAME.into(), password: password.into() }),
    }
}

pub fn fetcher(cache: Option<&Path>) -> Fetcher {
    Fetcher::new(Network::default()).with_cache(cache.map(Path::to_owned))
}

pub async fn version_of(source: Source) -> Result<String> {
    Ok(fetcher(None).fetch(&source).await?.metadata.version.clone())
}

#[tokio::test]
async fn every_kind_of_repository_and_login_gives_the_wanted_version() {
    let (charts, directory) = (SANDBOX.charts(), tempfile::tempdir().unwrap());
    let path = directory.path().to_str().unwrap();
    for version in ["v0.9.0", "1.2.0+build", "1.10.0", "2.0.0-rc.1"] {
        let chart = chart("versions", version, &[]);
        charts.publish(chart.path()).unwrap();
        SANDBOX.helm(&["package", chart.path().to_str().unwrap(), "--destination", path]);
    }
    let mut repositories = vec![(path.to_owned(), None)];
    for login in [Login::Anonymous, Login::Token, Login::Basic] {
        let password = (login != Login::Anonymous).then_some(Charts::PASSWORD);
        repositories.extend([(charts.oci(login), password), (charts.http(login), password)]);
    }
    for (repository, password) in repositories {
        let fetch = |name, version, password| version_of(source(&repository, name, version, password));
        for (wanted, found) in
            [(None, "1.10.0"), (Some("0.9.0"), "v0.9.0"), (Some("v1.2.0+build"), "1.2.0+build")]
        {
            assert_eq!(fetch("versions", wanted, password).await.unwrap(), found, "{repository}");
        }
        assert_fails(
            fetch("versions", Some("~> 1.3"), password).await,
            &["nearest are v0.9.0, 1.2.0+build, 1.10.0"],
        );
        assert_fails(fetch("absent", Some("1.0.0"), password).await, &["chart \"absent\" is not in"]);
        assert_fails(fetch("../versions", None, password).await, &["not a chart name"]);
        if password.is_some() {
            assert_fails(fetch("versions", None, None).await, &["HTTP 401", "give a username"]);
            let message =
                assert_fails(fetch("versions", None, Some("hunter2")).await, &["check the username"]);
            assert!(
                !format!("{message} {:?}", source(&repository, "a", None, Some("hunter2")))
                    .contains("hunter2")
            );
        }
    }
}

#[tokio::test]
async fn a_directory_is_a_chart_or_holds_it() {
    let itself =
        chart("web", "1.0.0", &[("inner/Chart.yaml", "{apiVersion: v2, name: inner, version: 2.0.0}")]);
    let fetch = |name, version| version_of(source(itself.path().to_str().unwrap(), name, version, None));
    assert_eq!(fetch("web", None).await.unwrap(), "1.0.0");
    assert_eq!(fetch("inner", Some("v2.0.0")).await.unwrap(), "2.0.0");
    assert_fails(fetch("web", Some("1.1.0")).await, &["nearest are 1.0.0"]);
    assert_fails(fetch("web-crd", None).await, &["that is the chart \"web\""]);
    assert_fails(version_of(source("example.com/charts", "web", None, None)).await, &["starts with oci://"]);
}

#[tokio::test]
async fn an_archive_is_downloaded_once_unless_the_cache_is_damaged_or_unwritable() {
    SANDBOX.charts().publish(chart("cached", "1.0.0", &[]).path()).unwrap();
    let source = source(&SANDBOX.charts().oci(Login::Anonymous), "cached", Some("1.0.0"), None);
    let downloads = || {
        SANDBOX.requests().iter().filter(|r| r.action == "GetBlob" && r.detail.contains("/cached/")).count()
    };
    let cache = tempfile::tempdir().unwrap();

    let busy = SANDBOX
        .inject(When::action("charts", "GetManifest").containing("/cached/").times(2).fail(503, "BUSY", ""));
    let run = fetcher(Some(cache.path()));
    futures::future::try_join_all((0..5).map(|_| run.fetch(&source))).await.unwrap();
    fetcher(Some(cache.path())).fetch(&source).await.unwrap();
    assert_eq!((busy.hits(), downloads()), (2, 1));

    let file = fs::read_dir(cache.path()).unwrap().next().unwrap().unwrap().path();
    fs::write(&file, "damaged").unwrap();
    for _ in 0..2 {
        fetcher(Some(cache.path())).fetch(&source).await.unwrap();
    }
    assert_eq!(downloads(), 2);
    fetcher(Some(&file.join("not-a-directory"))).fetch(&source).await.unwrap();
    assert_eq!(downloads(), 3);
}

#[tokio::test]
async fn the_newest_chart_is_not_fetched_again_by_its_number() {
    SANDBOX.charts().publish(chart("newest", "1.2.0", &[]).path()).unwrap();
    let (repository, run) = (SANDBOX.charts().oci(Login::Anonymous), fetcher(None));
    let requests = || SANDBOX.requests().iter().filter(|r| r.detail.contains("/newest/")).count();
    run.fetch(&source(&repository, "newest", None, None)).await.unwrap();
    let made = requests();
    let numbered = run.fetch(&source(&repository, "newest", Some("1.2.0"), None)).await.unwrap();
    assert_eq!((numbered.metadata.version.as_str(), requests()), ("1.2.0", made));
    assert!(made > 0);
}
