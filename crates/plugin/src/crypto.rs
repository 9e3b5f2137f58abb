//! The cryptography of every TLS connection in the process.
//!
//! Nothing here takes random numbers from AWS-LC. Before it gives its first, it measures CPU jitter for a tenth of a
//! second, unless it was built with a variable that `cargo install` does not set.

use rustls::crypto::{CryptoProvider, aws_lc_rs, ring};

use crate::post_quantum::X25519MlKem768;

/// For the connection with Terraform, which stays on this machine.
#[expect(deprecated, reason = "it lacks a post-quantum key exchange, which `install_cryptography` adds")]
pub fn for_loopback() -> CryptoProvider {
    // ring cannot verify the signatures of Terraform's P-521 key.
    let signature_verification_algorithms = aws_lc_rs::default_provider().signature_verification_algorithms;
    CryptoProvider { signature_verification_algorithms, ..ring::default_provider() }
}

/// Sets what the clients of AWS, Kubernetes and chart repositories use. Call it before any of them is built.
pub fn install_cryptography() {
    let mut cryptography = for_loopback();
    cryptography.kx_groups.insert(0, &X25519MlKem768);
    let _ = cryptography.install_default();
}
