//! The digests that end generated names.

use sha2::{Digest, Sha256};

/// Ten hex digits that stand for `inputs`. They go into names, so they must never change.
pub fn digest(inputs: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let hasher = inputs
        .into_iter()
        .fold(Sha256::new(), |hasher, input| hasher.chain_update(input.as_ref()).chain_update([0]));
    hasher.finalize()[..5].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Whether two names, or two ARNs, differ in nothing but the [`digest`] that ends them. The service account
/// in the name of an `eks_irsa_role` does not count, because it changes with the digest. It may leave room for
/// only eight characters of the cluster's name.
pub fn are_namesakes(left: &str, right: &str) -> bool {
    let stem = |name: &str| {
        let (stem, digest) = name.split_at_checked(name.len().checked_sub(10)?)?;
        let stem = stem.split_once("irsa-").map_or(stem, |(start, _)| {
            let end = start.rfind('/').map_or(0, |slash| slash + 1) + 8;
            &start[..start.floor_char_boundary(end)]
        });
        digest.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| stem.to_owned())
    };
    stem(left).is_some_and(|left| Some(left) == stem(right))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_role_is_the_namesake_of_its_replacement_with_a_longer_label() {
        let role = |name: &str| format!("arn:aws:iam::111122223333:role/{name}");
        let released = role("production-irsa-0123456789");
        assert!(are_namesakes(&released, &role("producti-irsa-kube-system-controller-abcdef0123")));
        assert!(!are_namesakes(&released, &role("staging-irsa-abcdef0123")));
    }
}
