//! The client's side of the key exchange X25519MLKEM768, from ring's X25519 and libcrux's ML-KEM.
//!
//! rustls has this exchange only on AWS-LC; `crypto.rs` says why that is avoided. In each share, and in the secret, the bytes
//! of ML-KEM come first (draft-ietf-tls-ecdhe-mlkem).

use libcrux_ml_kem::mlkem768::{self, MlKem768Ciphertext, MlKem768KeyPair};
use ring::rand::{self, SystemRandom};
use rustls::crypto::ring::kx_group::X25519;
use rustls::crypto::{ActiveKeyExchange, SharedSecret, SupportedKxGroup};
use rustls::{Error, NamedGroup, PeerMisbehaved, ProtocolVersion};

#[derive(Debug)]
pub struct X25519MlKem768;

struct Exchange {
    post_quantum: MlKem768KeyPair,
    classical: Box<dyn ActiveKeyExchange>,
    share: Vec<u8>,
}

impl SupportedKxGroup for X25519MlKem768 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let seed = rand::generate(&SystemRandom::new()).map_err(|_| Error::FailedToGetRandomBytes)?;
        let (post_quantum, classical) = (mlkem768::generate_key_pair(seed.expose()), X25519.start()?);
        let share = [post_quantum.pk(), classical.pub_key()].concat();
        Ok(Box::new(Exchange { post_quantum, classical, share }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::X25519MLKEM768
    }

    fn usable_for_version(&self, version: ProtocolVersion) -> bool {
        version == ProtocolVersion::TLSv1_3
    }
}

impl ActiveKeyExchange for Exchange {
    fn complete(self: Box<Self>, peer_share: &[u8]) -> Result<SharedSecret, Error> {
        let (ciphertext, classical_share) =
            peer_share.split_first_chunk().ok_or(PeerMisbehaved::InvalidKeyShare)?;
        let post_quantum =
            mlkem768::decapsulate(self.post_quantum.private_key(), &MlKem768Ciphertext::from(ciphertext));
        let classical = self.classical.complete(classical_share)?;
        Ok([&post_quantum, classical.secret_bytes()].concat().into())
    }

    /// A server that knows only X25519 then needs no second round trip.
    fn hybrid_component(&self) -> Option<(NamedGroup, &[u8])> {
        Some((self.classical.group(), self.classical.pub_key()))
    }

    fn complete_hybrid_component(self: Box<Self>, peer_share: &[u8]) -> Result<SharedSecret, Error> {
        self.classical.complete(peer_share)
    }

    fn pub_key(&self) -> &[u8] {
        &self.share
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::X25519MLKEM768
    }
}

#[cfg(test)]
mod tests {
    use rustls::crypto::aws_lc_rs::kx_group;

    use super::*;

    #[test]
    fn it_agrees_with_aws_lc_as_the_server_with_and_without_ml_kem() {
        let client = X25519MlKem768.start().unwrap();
        let server = kx_group::X25519MLKEM768.start_and_complete(client.pub_key()).unwrap();
        assert_eq!(client.complete(&server.pub_key).unwrap().secret_bytes(), server.secret.secret_bytes());

        let client = X25519MlKem768.start().unwrap();
        let server = kx_group::X25519.start_and_complete(client.hybrid_component().unwrap().1).unwrap();
        let secret = client.complete_hybrid_component(&server.pub_key).unwrap();
        assert_eq!(secret.secret_bytes(), server.secret.secret_bytes());
    }

    #[test]
    fn a_share_of_another_length_is_refused() {
        for length in [0, 32, 1088, 1119, 1121] {
            assert!(X25519MlKem768.start().unwrap().complete(&vec![9; length]).is_err(), "{length}");
        }
    }
}
