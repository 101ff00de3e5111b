//! Argon2id hashes. Each uses one core and 19 MiB, so they run through the [queue](super::queue).

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use serde::{Deserialize, Serialize};

use super::AccountError;
use super::queue::HashPermit;
use crate::auth::Secret;
use crate::entropy::{Entropy, generate_bytes};

pub const MIN_PASSWORD_CHARS: usize = 10;
pub(super) const MAX_PASSWORD_CHARS: usize = 256;

/// A PHC string, which includes the salt and the cost parameters.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct HashedPassword(String);

pub(super) async fn hash_password(permit: &HashPermit<'_>, password: Secret, entropy: &dyn Entropy) -> HashedPassword {
    let salt = generate_bytes::<16>(entropy);
    permit.run_blocking(move || compute_hash(&password, &salt)).await
}

/// Computes a hash even if `stored` is `None`, so that timing does not reveal which accounts have a password.
pub(super) async fn verify_password(
    permit: &HashPermit<'_>,
    candidate: Secret,
    stored: Option<HashedPassword>,
) -> bool {
    let verify = move || match stored.and_then(|stored| PasswordHash::new(&stored.0).ok()) {
        Some(stored) => Argon2::default().verify_password(candidate.expose_secret().as_bytes(), &stored).is_ok(),
        None => {
            std::hint::black_box(compute_hash(&candidate, &[0; 16]));
            false
        }
    };
    permit.run_blocking(verify).await
}

pub(super) fn check_password_length(password: &Secret) -> Result<(), AccountError> {
    let is_valid_length = (MIN_PASSWORD_CHARS..=MAX_PASSWORD_CHARS).contains(&password.expose_secret().chars().count());
    if is_valid_length { Ok(()) } else { Err(AccountError::InvalidPassword) }
}

fn compute_hash(password: &Secret, salt: &[u8; 16]) -> HashedPassword {
    let hash = Argon2::default().hash_password_with_salt(password.expose_secret().as_bytes(), salt);
    HashedPassword(hash.expect("the Argon2 parameters and the salt are valid").to_string())
}
