//! Settings that an import has found and that the configuration does not mention.

use std::collections::BTreeSet;

use crate::lifecycle::Review;

/// The plan shows these arguments as removed, but removing what they describe could cut off nodes or users.
pub fn warn_of_omissions(omitted: BTreeSet<&str>, review: &mut Review) {
    if let Some(first) = omitted.first().copied() {
        let warning = format!(
            "the import has found {}, which the configuration omits. That stays as it is in AWS, and is not managed \
             until you set it. It is safest to set it now, to the value that the plan shows.",
            Vec::from_iter(omitted).join(", ")
        );
        review.warn(first, warning);
    }
}
