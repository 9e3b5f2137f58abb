//! Tags on objects that controllers and other teams tag too.
//!
//! One more tag records a digest of each key that the provider has set, and only those keys are ever removed. The
//! record is written in the same call as the tags, so it also covers an update that was killed.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::{ResourceType, Tag, TagSpecification};
use eks_engine::{Comparison, OwnerTag, Result};

use super::written;
use crate::clients::{Aws, AwsResult};
use crate::digest;
use crate::tagging::to_ec2;
use crate::tags::{TagChanges, WantedTags};

pub const RECORD: &str = "terraform-provider-eks/tags";
/// The digests of an object's 50 tags fit into one value.
const DIGEST_LENGTH: usize = 5;

type Map = BTreeMap<String, String>;

#[derive(Clone)]
pub struct RecordedTags(pub WantedTags);

impl RecordedTags {
    pub fn on_create(&self, owner_tag: &OwnerTag) -> Map {
        let mut tags = self.changes(&Map::new()).set;
        tags.extend(TagChanges::of_owner(Some(owner_tag)).set);
        tags
    }

    pub fn compare(&self, live: &Map, comparison: &mut Comparison) {
        let TagChanges { remove, set } = self.changes(live);
        if !remove.is_empty() || !set.is_empty() {
            comparison.differs("tags changed");
        }
    }

    pub fn changes(&self, live: &Map) -> TagChanges {
        let (mut changes, recorded) = (self.0.changes(live), recorded_in(live));
        changes.remove.retain(|key| recorded.contains_key(key));
        let record = String::from_iter(self.0.clone().into_map().keys().map(|key| short_digest(key)));
        if live.get(RECORD).map_or("", String::as_str) != record {
            changes.set.insert(RECORD.to_owned(), record);
        }
        changes
    }
}

/// Those of an object's tags that the provider has set.
pub fn recorded_in(live: &Map) -> Map {
    let record = live.get(RECORD).map_or(&[][..], String::as_bytes);
    let is_recorded = |key: &str| record.chunks(DIGEST_LENGTH).any(|it| it == short_digest(key).as_bytes());
    live.clone().into_iter().filter(|(key, _)| is_recorded(key)).collect()
}

fn short_digest(key: &str) -> String {
    digest([key])[..DIGEST_LENGTH].to_owned()
}

pub fn specification(kind: ResourceType, tags: &Map) -> TagSpecification {
    TagSpecification::builder().resource_type(kind).set_tags(to_ec2(tags)).build()
}

pub async fn retag(aws: &Aws, id: &str, TagChanges { remove, set }: TagChanges) -> Result<()> {
    if !remove.is_empty() {
        let keys = remove.into_iter().map(|key| Tag::builder().key(key).build());
        written(aws.ec2().delete_tags().resources(id).set_tags(Some(keys.collect())).send().aws().await)?;
    }
    if !set.is_empty() {
        written(aws.ec2().create_tags().resources(id).set_tags(to_ec2(&set)).send().aws().await)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wanting(keys: &[&str]) -> RecordedTags {
        let tags = keys.iter().map(|key| (key.to_string(), "1".to_owned()));
        RecordedTags(WantedTags::new(Default::default(), Default::default()).with(tags))
    }

    #[test]
    fn only_a_tag_that_the_provider_has_set_is_removed() {
        let mut live = wanting(&["old", "kept"]).on_create(&"owner".into());
        live.insert("theirs".to_owned(), "1".to_owned());
        let unchanged = wanting(&["old", "kept"]).changes(&live);
        assert!(unchanged.remove.is_empty() && unchanged.set.is_empty());

        let TagChanges { remove, set } = wanting(&["kept", "new"]).changes(&live);
        assert_eq!(remove, ["old"]);
        assert_eq!(Vec::from_iter(set.keys()), ["new", RECORD]);
    }

    #[test]
    fn an_imported_object_that_needs_no_tag_gets_no_record() {
        let changes = wanting(&[]).changes(&Map::from([("Name".to_owned(), "theirs".to_owned())]));
        assert!(changes.remove.is_empty() && changes.set.is_empty());
    }
}
