//! Argon2id, and the limit on guesses.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use limna_model::{Context, Error, ErrorKind, Result};
use limna_storage::blocking;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

const LENGTHS: std::ops::RangeInclusive<usize> = 8..=1_024;
const COUNTED_FOR: Duration = Duration::from_secs(15 * 60);
/// Wrong guesses at one name from one address, at one name, and from one address. The first is the lowest, so that a
/// stranger cannot easily lock a user out.
const MOST_GUESSES: [u32; 3] = [5, 50, 50];
const MOST_COUNTS: usize = 100_000;
/// Each takes 19 MiB and a core.
const AT_ONCE: usize = 2;

type Guessed = (Option<String>, Option<IpAddr>);

pub(super) struct Passwords {
    /// Each with the time of the first.
    guesses: Mutex<HashMap<Guessed, (u32, Instant)>>,
    hashing: Semaphore,
}

impl Default for Passwords {
    fn default() -> Self {
        Self { guesses: Mutex::default(), hashing: Semaphore::new(AT_ONCE) }
    }
}

/// One who has an address of IPv6 has all of its /64.
fn network(address: Option<IpAddr>) -> IpAddr {
    match address.map(|own| own.to_canonical()) {
        Some(IpAddr::V6(own)) => Ipv6Addr::from_bits(own.to_bits() >> 64 << 64).into(),
        other => other.unwrap_or(Ipv6Addr::UNSPECIFIED.into()),
    }
}

impl Passwords {
    pub(super) async fn hash(&self, password: String) -> Result<String> {
        if !LENGTHS.contains(&password.chars().count()) {
            let message =
                format!("A password must have {} to {} characters. Choose another.", LENGTHS.start(), LENGTHS.end());
            return Err(Error::invalid(message));
        }
        let _turn = self.hashing.acquire().await.or_bug()?;
        blocking(move || Ok(Argon2::default().hash_password(password.as_bytes()).or_bug()?.to_string())).await
    }

    /// It takes as long without a hash, so that nothing tells whether there is such a user.
    pub(super) async fn verify(
        &self,
        name: &str,
        from: Option<IpAddr>,
        password: String,
        hash: Option<String>,
    ) -> Result<bool> {
        let (name, from) = (Some(name.chars().take(100).collect()), Some(network(from)));
        let keys = [(name.clone(), from), (name, None), (None, from)];
        // In its turn, so that guesses sent side by side are all counted, and right ones sent so are not.
        let _turn = self.hashing.acquire().await.or_bug()?;
        self.count(&keys)?;
        let is_right = blocking(move || {
            Ok(match hash {
                Some(hash) => Argon2::default().verify_password(password.as_bytes(), hash.as_str()).is_ok(),
                None => Argon2::default().hash_password(password.as_bytes()).is_ok_and(|_| false),
            })
        });
        let is_right = is_right.await?;
        if is_right {
            let mut guesses = self.guesses.lock();
            guesses.remove(&keys[0]);
            keys.into_iter()
                .for_each(|key| drop(guesses.entry(key).and_modify(|(count, _)| *count = count.saturating_sub(1))));
        }
        Ok(is_right)
    }

    fn count(&self, keys: &[Guessed; 3]) -> Result<()> {
        let mut guesses = self.guesses.lock();
        guesses.retain(|_, (count, since)| *count > 0 && since.elapsed() < COUNTED_FOR);
        let is_spent = |(key, most): (&Guessed, u32)| guesses.get(key).is_some_and(|(count, _)| *count >= most);
        if guesses.len() >= MOST_COUNTS || keys.iter().zip(MOST_GUESSES).any(is_spent) {
            let message =
                format!("There have been too many wrong passwords. Wait {} minutes.", COUNTED_FOR.as_secs() / 60);
            return Err(Error::new(ErrorKind::Busy, message));
        }
        keys.iter().for_each(|key| guesses.entry(key.clone()).or_insert((0, Instant::now())).0 += 1);
        Ok(())
    }
}
