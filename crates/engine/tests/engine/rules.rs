use eks_engine::{Error, ErrorKind, Progress};
use serde_json::json;

use crate::world::{Fault, Thing};
use crate::*;

fn assert_in_order(writes: &[String], expected: &[&str]) {
    let position =
        |write: &&str| writes.iter().position(|each| each == write).unwrap_or_else(|| panic!("no {write}"));
    assert!(expected.iter().map(position).is_sorted(), "{writes:?}");
}

#[tokio::test]
async fn parts_are_created_in_order_replaced_without_a_gap_and_deleted_in_reverse() {
    let world = World::default();
    let mut ledger = created(&world).await;
    assert_in_order(
        &take_writes(&world),
        &["create policy", "create role-1", "create release", "tag policy"],
    );

    update(&world, 2, &mut ledger).await.unwrap();
    assert_in_order(
        &take_writes(&world),
        &["create role-2", "update release", "delete role-1", "delete extra"],
    );
    assert_eq!(Vec::from_iter(ledger.parts.keys()), ["namespace", "policy", "release", "role"]);

    destroy(&world, &mut ledger).await.unwrap();
    assert_in_order(&take_writes(&world), &["delete release", "delete role-2", "delete policy"]);
    assert!(names(&world).is_empty() && ledger.parts.is_empty());
}

#[tokio::test]
async fn a_read_tells_mirrored_arguments_from_other_drift_and_writes_nothing() {
    let world = World::default();
    let ledger = created(&world).await;
    take_writes(&world);
    world.state().things.remove("extra");
    for name in ["role-1", "release"] {
        world.state().things.get_mut(name).unwrap().size = 7;
    }

    let reading = read(&world, 1, &ledger).await.unwrap();
    assert_eq!(json!(reading.drift), json!({ "extra": "missing", "release": "size changed" }));
    assert_eq!(reading.mirrored, [(("role".to_owned(), crate::world::SIZE), Some(json!(7)))].into());
    assert!(take_writes(&world).is_empty());
}

#[tokio::test]
async fn a_resource_is_gone_only_when_every_part_is_seen_to_be() {
    let world = World::default();
    let ledger = created(&world).await;
    world.state().things.retain(|name, _| name == "shared-namespace");
    assert_eq!(Vec::from_iter(read(&world, 1, &ledger).await.unwrap().ledger.parts.keys()), ["namespace"]);

    world.state().things.clear();
    assert!(read(&world, 1, &ledger).await.unwrap().ledger.parts.is_empty());
    world.state().unreadable = true;
    assert!(read(&world, 1, &ledger).await.unwrap_err().message.ends_with("denied"));
}

#[tokio::test]
async fn what_is_someone_elses_is_neither_adopted_nor_deleted() {
    let world = World::default();
    let mut first = created(&world).await;
    take_writes(&world);
    let mut second = Ledger::default();
    let refusal = eks_engine::create(&graph(&world, 1), &mut second, &run()).await.unwrap_err();
    assert_eq!((refusal.kind, second.parts.len()), (ErrorKind::Taken, 0));

    world.state().things.insert("role-1".to_owned(), Thing::default());
    assert!(read(&world, 1, &first).await.unwrap().drift["role"].contains("owner tag"));
    assert_eq!(update(&world, 1, &mut first).await.unwrap_err().kind, ErrorKind::Taken);
    assert!(take_writes(&world).is_empty());

    let warnings = destroy(&world, &mut first).await.unwrap();
    assert_eq!((names(&world), warnings.len()), (vec!["role-1".to_owned()], 1));
}

#[tokio::test]
async fn a_shared_edit_stays_until_its_last_user_releases_it() {
    let world = World::default();
    let mut first = created(&world).await;
    let (mut graph, mut second) = (Graph::default(), Ledger::default());
    graph.add("namespace", world.shared("shared-namespace"));
    eks_engine::create(&graph, &mut second, &run()).await.unwrap();

    destroy(&world, &mut first).await.unwrap();
    assert_eq!(names(&world), ["shared-namespace"]);
    destroy(&world, &mut second).await.unwrap();
    assert!(names(&world).is_empty());
}

#[tokio::test]
async fn a_guard_stops_destroy_and_update_before_any_write() {
    let world = World::default();
    let mut ledger = created(&world).await;
    take_writes(&world);
    world.state().guarded.insert("extra".to_owned());
    assert_eq!(destroy(&world, &mut ledger).await.unwrap_err().message, "thing \"extra\": in use");
    assert_eq!(update(&world, 2, &mut ledger).await.unwrap_err().message, "thing \"extra\": in use");
    assert!(take_writes(&world).is_empty());
}

#[tokio::test]
async fn an_import_is_claimed_by_the_next_update_and_a_part_can_be_handed_over() {
    let world = World::default();
    let mut former = created(&world).await;
    let mut imported = read(&world, 1, &Ledger::default()).await.unwrap().ledger;
    update(&world, 1, &mut imported).await.unwrap();
    assert!(read(&world, 1, &imported).await.unwrap().drift.is_empty());
    destroy(&world, &mut former).await.unwrap();
    assert_eq!(names(&world).len(), 5, "the former owner deletes nothing");

    let mut without_role = Graph::default();
    without_role.hand_over("role");
    eks_engine::update(&without_role, &mut imported, &world.locate(), &run()).await.unwrap();
    assert_eq!(world.state().things, [("role-1".to_owned(), Thing { size: 1, ..Thing::default() })].into());
}

#[tokio::test]
async fn stale_reads_repeat_no_write() {
    let world = World::default();
    world.state().lag = 2;
    let mut ledger = created(&world).await;
    while !read(&world, 1, &ledger).await.unwrap().drift.is_empty() {}
    update(&world, 2, &mut ledger).await.unwrap();

    let mut writes = take_writes(&world);
    writes.retain(|write| !write.starts_with("tag"));
    assert_eq!(writes.len(), std::collections::BTreeSet::from_iter(&writes).len(), "{writes:?}");
}

#[tokio::test]
async fn a_new_object_whose_owner_tag_shows_late_is_ours_even_if_the_reply_was_lost() {
    for fault in [None, Some((0, Fault::LoseReply))] {
        let world = World::default();
        world.state().tag_lag = 2;
        world.state().fault = fault;
        let mut ledger = created(&world).await;
        update(&world, 2, &mut ledger).await.unwrap();
        destroy(&world, &mut ledger).await.unwrap();
        assert_eq!(names(&world), [""; 0]);
    }
}

#[tokio::test]
async fn an_object_whose_owner_tag_never_shows_is_neither_tagged_nor_kept() {
    let world = World::default();
    world.state().tag_lag = usize::MAX;
    let (mut graph, mut ledger) = (Graph::default(), Ledger::default());
    graph.add("role", world.owned("role", 1));
    let brief = Run::new(Duration::from_millis(100), CancellationToken::new());
    let error = eks_engine::create(&graph, &mut ledger, &brief).await.unwrap_err();
    assert!(error.message.contains("its owner tag") && ledger.parts.is_empty(), "{error}");
    assert_eq!(take_writes(&world), ["create role"]);
}

#[tokio::test]
async fn a_takeover_ends_only_when_its_owner_tag_shows() {
    let world = World::default();
    created(&world).await;
    let mut imported = read(&world, 1, &Ledger::default()).await.unwrap().ledger;
    world.state().lag = 3;
    update(&world, 1, &mut imported).await.unwrap();
    assert_eq!(json!(read(&world, 1, &imported).await.unwrap().drift), json!({}));
}

#[tokio::test]
async fn each_kind_of_failure_has_its_own_patience() {
    let brief = Duration::from_millis(10);
    // A pause is longer than `brief`, so that patience runs out at the second failure of its kind, and no sooner.
    let mut failures = [Duration::MAX, brief, Duration::MAX, brief].into_iter().enumerate();
    let fail = |(nth, patience)| Err(Error::new(format!("failure {nth}")).transient_for(patience));
    let result = run().retry(|| std::future::ready(failures.next().map_or(Ok(()), fail))).await;
    assert!(result.unwrap_err().message.starts_with("failure 3"));
}

#[tokio::test]
async fn a_creator_that_has_been_taken_over_fails_and_keeps_no_state() {
    let world = World::default();
    world.state().fault = Some((4, Fault::Hang));
    let (stop, mut slow) = (CancellationToken::new(), Ledger::default());
    let (slow_graph, slow_run) = (graph(&world, 1), Run::new(Duration::from_secs(60), stop.clone()));
    let (result, successor) = tokio::join!(eks_engine::create(&slow_graph, &mut slow, &slow_run), async {
        world.hung.notified().await;
        let successor = created(&world).await;
        stop.cancel();
        successor
    });
    assert!(result.is_err() && slow.parts.is_empty());
    assert!(read(&world, 1, &successor).await.unwrap().drift.is_empty());
}

#[tokio::test]
async fn a_wait_that_runs_out_says_what_it_saw_last() {
    let run = Run::new(Duration::ZERO, CancellationToken::new());
    let error = run
        .wait::<(), _>("the pods", || async { Ok(Progress::Waiting("ImagePullBackOff".to_owned())) })
        .await;
    assert!(
        error.unwrap_err().message.starts_with("timed out waiting for the pods; last seen: ImagePullBackOff")
    );
}

#[tokio::test]
async fn an_object_that_loses_its_owner_tag_during_a_destroy_is_left_alone() {
    let world = World::default();
    let mut ledger = created(&world).await;
    // The mock yields before each write, and the release is deleted before the role.
    let untag = async {
        while world.state().things.contains_key("release") {
            world.state().things.get_mut("role-1").unwrap().owner_tag = None;
            tokio::task::yield_now().await;
        }
    };
    let (warnings, ()) = tokio::join!(biased; destroy(&world, &mut ledger), untag);
    assert_eq!(names(&world), ["role-1"]);
    assert_eq!(
        warnings.unwrap(),
        ["thing \"role-1\" does not carry this resource's owner tag, so it was left alone"]
    );
}
