//! One custom domain as it is stored, and what follows from that: its state, and what is due. No I/O.

use redstone_common::ids::ProjectId;

use super::host::Host;

const MINUTE_MS: i64 = 60_000;
/// Let's Encrypt allows five failures for a name in an hour.
const FREE_RETRIES: u32 = 3;
const RETRY_MS: i64 = 15 * MINUTE_MS;

/// Times are milliseconds since 1970.
#[derive(Clone, Debug)]
pub struct Domain {
    pub host: Host,
    pub project: ProjectId,
    pub proof: String,
    pub created_at: i64,
    pub is_verified: bool,
    /// By the last look that got an answer.
    pub is_proof_found: bool,
    pub is_published: bool,
    pub points_here: bool,
    pub checked_at: i64,
    pub dns_problem: Option<String>,
    /// Its certificate's, if it has one.
    pub expires_at: Option<i64>,
    pub renew_at: i64,
    pub refusals: u32,
    pub refused_at: i64,
    pub refusal: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Unverified,
    PointsElsewhere,
    CertificatePending,
    CertificateRefused,
    Active,
}

impl State {
    pub const ALL: [Self; 5] = [
        Self::Unverified,
        Self::PointsElsewhere,
        Self::CertificatePending,
        Self::CertificateRefused,
        Self::Active,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unverified => "unverified",
            Self::PointsElsewhere => "points_elsewhere",
            Self::CertificatePending => "certificate_pending",
            Self::CertificateRefused => "certificate_refused",
            Self::Active => "active",
        }
    }
}

impl Domain {
    /// The name of the TXT record that proves who controls it.
    pub fn proof_name(&self) -> String {
        format!("_redstone.{}", self.host)
    }

    /// What its CNAME leads to. Unlike the app's name, this never changes.
    pub fn target(&self, apps_domain: &str) -> String {
        format!("{}.{apps_domain}", self.project)
    }

    pub fn state(&self, orders_certificates: bool, now: i64) -> State {
        match self {
            Self { is_verified: false, .. } => State::Unverified,
            Self { points_here: false, .. } => State::PointsElsewhere,
            _ if !orders_certificates => State::Active,
            Self { refusal: Some(_), .. } => State::CertificateRefused,
            Self { expires_at: Some(end), .. } if now < *end => State::Active,
            _ => State::CertificatePending,
        }
    }

    /// Often while someone is likely to be waiting, and then seldom.
    pub fn is_due_for_a_look(&self, now: i64) -> bool {
        let is_in_doubt = self.is_verified && !self.is_proof_found;
        let pause = match is_in_doubt || (self.is_verified && self.points_here) {
            true => 60 * MINUTE_MS,
            false => ((now - self.created_at) / 20).clamp(3000, 10 * MINUTE_MS),
        };
        !(0..pause).contains(&(now - self.checked_at))
    }

    /// Only a name that is in the routes is ever due (L6).
    pub fn is_due_for_a_certificate(&self, now: i64) -> bool {
        self.is_verified && self.points_here && self.is_published && now >= self.renew_at
    }

    /// When to order again after one more refusal: 15 minutes, doubling to 16 hours.
    pub fn retry_at(&self, now: i64) -> i64 {
        now + (RETRY_MS << self.refusals.min(6))
    }

    /// Whether its owner, who has mended something, can have it ordered again at once.
    pub fn may_retry(&self, now: i64) -> bool {
        self.refusal.is_some()
            && (self.refusals < FREE_RETRIES || now - self.refused_at >= RETRY_MS)
    }
}

/// With a third of its life left, as authorities advise.
pub fn renew_at(now: i64, expires_at: i64) -> i64 {
    now + (expires_at - now) / 3 * 2
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_certificate_is_due_only_for_a_routed_name_and_is_tried_often_before_it_expires(
            [is_verified, is_published, points_here] in any::<[bool; 3]>(),
            days in 6..400i64,
        ) {
            let end = days * 24 * 60 * MINUTE_MS;
            let mut domain = Domain {
                host: "a.example".parse().unwrap(),
                project: ProjectId::random(),
                proof: String::new(),
                created_at: 0,
                is_verified,
                is_proof_found: is_verified,
                is_published,
                points_here,
                checked_at: 0,
                dns_problem: None,
                expires_at: Some(end),
                renew_at: renew_at(0, end),
                refusals: 0,
                refused_at: 0,
                refusal: None,
            };
            prop_assert!(!domain.is_due_for_a_certificate(end / 2));
            while domain.renew_at < end && domain.is_due_for_a_certificate(domain.renew_at) {
                domain.renew_at = domain.retry_at(domain.renew_at);
                domain.refusals += 1;
            }
            match is_verified && is_published && points_here {
                true => prop_assert!(domain.refusals >= 8),
                false => prop_assert_eq!(domain.refusals, 0),
            }
        }
    }
}
