//! Compares a role with what its arguments want, and creates and updates it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use async_trait::async_trait;
use eks_engine::{Comparison, Error, Field, Job, Mapped, Outcome, Part, Remote, Result};
use eks_policy::Document;

use super::remote::{LiveRole, NOT_FOUND, RoleAt};
use crate::access::cluster_policy;
use crate::clients::AwsResult;
use crate::iam::field;
use crate::iam::grants::Grants;
use crate::tagging::to_iam;
use crate::tags::WantedTags;

const PURPOSE: Field = Field::new("purpose");
const TRUST: Field = Field::new("trust policy");
/// How long to wait for a policy that the same apply has created. It is short, because the ARN may be misspelt.
const NEW_POLICY_DELAY: Duration = Duration::from_secs(15);

/// Policies that someone else has put on the role stay.
pub struct Role {
    pub at: RoleAt,
    pub trust: Document,
    pub mapped: Mapped<field::RoleApi>,
    /// The description, if the user gives none. A role without any description is not updated only for that.
    pub default_description: Option<String>,
    pub permissions_boundary: Option<String>,
    /// The attachments that the user lists.
    pub policy_arns: BTreeSet<String>,
    /// The attachments that the resource adds.
    pub built_in_arns: BTreeSet<String>,
    /// JSON by name, as the user wrote it.
    pub inline_policies: BTreeMap<String, String>,
    /// The attachments and inline policies in the state. They are removed unless they are still wanted.
    pub former_arns: BTreeSet<String>,
    pub former_inline: BTreeSet<String>,
    /// Between an import and its first apply, the grants in the role's tags are those of another state, and are
    /// ignored.
    pub is_imported: bool,
    pub tags: WantedTags,
}

#[async_trait]
impl Part for Role {
    type Remote = RoleAt;

    fn remote(&self) -> &RoleAt {
        &self.at
    }

    fn compare(&self, live: &LiveRole, comparison: &mut Comparison) {
        if !self.trusts_as(live) {
            comparison.differs_in(TRUST, "trust policy changed");
        }
        self.mapped.compare(&live.described, comparison);
        let generated = live.described.description().filter(|text| text.ends_with(field::GENERATED));
        if generated.zip(self.default_description.as_deref()).is_some_and(|(live, wanted)| live != wanted) {
            comparison.differs_in(PURPOSE, "description is outdated");
        }
        comparison.mirror(
            field::PERMISSIONS_BOUNDARY,
            &self.permissions_boundary,
            &live.permissions_boundary,
        );
        self.tags.compare(&live.tags, comparison);

        let listed =
            live.attached.iter().filter(|arn| self.policy_arns.contains(*arn) || self.is_retired(arn));
        comparison.mirror(field::POLICY_ARNS, &self.policy_arns, &listed.cloned().collect());
        for arn in self.built_in_arns.difference(&live.attached) {
            comparison.differs(format!("{arn} is not attached"));
        }
        comparison.mirror(field::INLINE_POLICIES, &self.inline_policies, &self.own_inline(live));

        let (strays, foreign) = self.unlisted(live);
        let (strays, foreign) = (strays.titles(), foreign.titles());
        if !strays.is_empty() {
            comparison.differs(format!("an apply that did not finish has granted {}", strays.join(", ")));
        } else if !self.wanted_grants().includes(&Grants::read(&live.tags)) {
            comparison.differs("its tags record a policy that is no longer wanted");
        }
        if !foreign.is_empty() {
            comparison.warn(format!(
                "has policies that the configuration does not list. These stay until the role is destroyed: {}. \
                 Remove them, or list them in policy_arns or inline_policies.",
                foreign.join(", ")
            ));
        }
    }

    async fn prepare(&self, live: Option<&LiveRole>) -> Result<()> {
        match live.filter(|live| live.arn != self.at.reference()) {
            Some(live) => Err(Error::new(format!(
                "it exists as {}, and IAM can neither move nor rename a role",
                live.arn
            ))
            .advise("Keep its path, or choose a name that differs by more than case.")),
            None => Ok(()),
        }
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let (mut tags, grants) = (self.tags.with_owner_tag(&job.owner_tag), self.wanted_grants());
        if grants.fit(&tags) {
            tags.extend(grants.changes(&tags).set);
        }
        let request = self.at.aws.iam().create_role().role_name(self.at.arn.name()).path(self.at.arn.path());
        let request = self.mapped.create(request);
        let description = self.default_description.clone().or(request.get_description().clone());
        let request = request
            .set_description(description)
            .assume_role_policy_document(self.trust.to_json())
            .set_permissions_boundary(self.permissions_boundary.clone())
            .set_tags(to_iam(tags)?);
        explain_trust_errors(request.send().aws().await.retry_on("EntityAlreadyExists", ""))?;
        // IAM may not know the role yet. `update` repeats whatever fails here, and reports it.
        let attached = self.policy_arns.union(&self.built_in_arns).collect();
        drop(self.grant(Policies { attached, inline: self.inline_policies.keys().collect() }).await);
        Ok(())
    }

    /// Grants before it revokes, so that a change leaves no moment without permissions.
    async fn update(&self, live: &LiveRole, _: &Job) -> Result<()> {
        self.update_fields(live).await.retry_on(NOT_FOUND, "role with name")?;
        let (mut tags, changes) = (live.tags.clone(), self.tags.changes(&live.tags));
        tags.retain(|key, _| !changes.remove.contains(key));
        tags.extend(changes.set);

        let (missing, recorded) = (self.missing(live), Grants::read(&tags));
        let grants = recorded.and(&Grants::of(missing.attached.clone(), missing.inline.clone()));
        let grants = if grants.fit(&tags) { grants } else { recorded };
        self.at.record(&grants, &mut tags).await.retry_on(NOT_FOUND, "role with name")?;
        self.grant(missing).await.retry_on(NOT_FOUND, "role with name")?;

        let (Policies { mut attached, mut inline }, _) = self.unlisted(live);
        attached.extend(live.attached.iter().filter(|arn| self.is_retired(arn)));
        inline.extend(self.former_inline.iter().filter(|name| !self.inline_policies.contains_key(*name)));
        self.at.strip(attached, inline).await?;
        self.at.record(&grants.among(&self.wanted_grants()), &mut tags).await
    }
}

/// The ARNs of attached policies, and the names of inline ones.
struct Policies<'a> {
    attached: Vec<&'a String>,
    inline: Vec<&'a String>,
}

impl Policies<'_> {
    fn titles(&self) -> Vec<String> {
        let inline = self.inline.iter().map(|name| format!("inline policy {name:?}"));
        self.attached.iter().copied().cloned().chain(inline).collect()
    }
}

impl Role {
    fn trusts_as(&self, live: &LiveRole) -> bool {
        Document::parse(&live.trust).is_ok_and(|trust| trust == self.trust)
    }

    fn wants(&self, arn: &str) -> bool {
        self.policy_arns.contains(arn) || self.built_in_arns.contains(arn)
    }

    fn is_retired(&self, arn: &str) -> bool {
        self.former_arns.contains(arn) && !self.wants(arn)
    }

    fn is_own_inline(&self, name: &str) -> bool {
        self.inline_policies.contains_key(name) || self.former_inline.contains(name)
    }

    fn wanted_grants(&self) -> Grants {
        Grants::of(self.policy_arns.union(&self.built_in_arns), self.inline_policies.keys())
    }

    /// The wanted policies that the role lacks, or has with another document.
    fn missing(&self, live: &LiveRole) -> Policies<'_> {
        let attached =
            self.policy_arns.union(&self.built_in_arns).filter(|arn| !live.attached.contains(*arn));
        let inline = self.inline_policies.iter();
        let inline =
            inline.filter(|(name, json)| !live.inline.get(*name).is_some_and(|live| same_policy(json, live)));
        Policies { attached: attached.collect(), inline: inline.map(|(name, _)| name).collect() }
    }

    /// The policies that neither the configuration nor the state lists: those that we have granted, and the rest.
    fn unlisted<'a>(&self, live: &'a LiveRole) -> (Policies<'a>, Policies<'a>) {
        let granted = if self.is_imported { Grants::default() } else { Grants::read(&live.tags) };
        let attached = live.attached.iter().filter(|arn| {
            !self.wants(arn)
                && !self.former_arns.contains(*arn)
                && !cluster_policy::is_needed(arn, &live.tags)
        });
        let attached = attached.partition(|arn| granted.includes(&Grants::of([*arn], [])));
        let inline = live.inline.keys().filter(|name| !self.is_own_inline(name));
        let inline = inline.partition(|name| granted.includes(&Grants::of([], [*name])));
        (
            Policies { attached: attached.0, inline: inline.0 },
            Policies { attached: attached.1, inline: inline.1 },
        )
    }

    /// Our live inline policies, in the user's spelling where they mean the same.
    fn own_inline(&self, live: &LiveRole) -> BTreeMap<String, String> {
        let own = live.inline.iter().filter(|(name, _)| self.is_own_inline(name)).map(|(name, json)| {
            let written = self.inline_policies.get(name).filter(|written| same_policy(written, json));
            (name.clone(), written.unwrap_or(json).clone())
        });
        own.collect()
    }

    async fn update_fields(&self, live: &LiveRole) -> Result<()> {
        let (iam, name) = (self.at.aws.iam(), self.at.arn.name());
        let changes = self.changes(live);
        match &self.permissions_boundary {
            _ if !changes.includes(field::PERMISSIONS_BOUNDARY) => {}
            Some(arn) => {
                iam.put_role_permissions_boundary()
                    .role_name(name)
                    .permissions_boundary(arn)
                    .send()
                    .aws()
                    .await?;
            }
            None => drop(iam.delete_role_permissions_boundary().role_name(name).send().aws().await?),
        }
        if changes.includes(TRUST) {
            let request =
                iam.update_assume_role_policy().role_name(name).policy_document(self.trust.to_json());
            explain_trust_errors(request.send().aws().await)?;
        }
        if !self.mapped.changed(&changes).is_empty() || changes.includes(PURPOSE) {
            let request = self.mapped.update_all(iam.update_role().role_name(name), &live.described);
            let description = self.default_description.clone().or(request.get_description().clone());
            request.set_description(description).send().aws().await?;
        }
        self.at.retag(self.tags.changes(&live.tags)).await
    }

    async fn grant(&self, missing: Policies<'_>) -> Result<()> {
        let (iam, role) = (self.at.aws.iam(), self.at.arn.name());
        for arn in missing.attached {
            let attached = iam.attach_role_policy().role_name(role).policy_arn(arn).send().aws().await;
            attached.map_err(|error| match error.code.as_deref() {
                Some(NOT_FOUND) => error.advise("Check its ARN.").transient_for(NEW_POLICY_DELAY),
                Some("LimitExceeded") => error.advise(
                    "New policies are attached before old ones are detached, so both count against the quota: \
                     remove one first, move one to inline_policies, or raise the account's quota.",
                ),
                _ => error,
            })?;
        }
        for (name, json) in self.inline_policies.iter().filter(|(name, _)| missing.inline.contains(name)) {
            let document = Document::parse(json).map_err(|why| Error::new(why.to_string()))?;
            let request =
                iam.put_role_policy().role_name(role).policy_name(name).policy_document(document.to_json());
            request.send().aws().await.map_err(|error| error.about(format!("inline policy {name:?}")))?;
        }
        Ok(())
    }
}

/// Whether two documents in JSON mean the same.
pub fn same_policy(left: &str, right: &str) -> bool {
    matches!((Document::parse(left), Document::parse(right)), (Ok(left), Ok(right)) if left == right)
}

fn explain_trust_errors<T>(result: Result<T>) -> Result<T> {
    result.retry_on("MalformedPolicyDocument", "Invalid principal in policy").map_err(|error| {
        match error.says("LimitExceeded", "ACLSizePerRole") {
            true => error.advise(
                "Trust fewer service accounts, use a pattern, or raise the trust policy length quota.",
            ),
            false => error,
        }
    })
}
