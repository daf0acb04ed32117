//! Every statement on the tables of custom domains.
//!
//! What a slow look or order found is written by the domain's proof, not by its name. So it cannot
//! land on another project's domain that has taken the name meanwhile.

use redstone_common::ids::{ProjectId, UserId, random_hex};
use redstone_common::{Code, Error};
use redstone_proto::previewd::{Certificate, CustomDomain};
use redstone_store::now;
use rusqlite::{Connection, OptionalExtension, Params, Result, params};

use super::domain::Domain;
use super::host::Host;
use crate::rows::id_at;

const MOST_DOMAINS: usize = 10;

fn new_proof() -> String {
    format!("redstone-verify={}", random_hex(16))
}

fn select(db: &Connection, condition: &str, values: impl Params) -> Result<Vec<Domain>> {
    let sql = format!(
        "SELECT host, project_id, proof, created_at, verified_at IS NOT NULL,
            EXISTS (SELECT 1 FROM apps WHERE apps.project_id = domains.project_id AND online),
            points_here, checked_at, dns_problem, expires_at, renew_at, refusals, refused_at, refusal,
            verified_at IS checked_at
        FROM domains WHERE {condition} ORDER BY host"
    );
    let mut statement = db.prepare_cached(&sql)?;
    let rows = statement.query_map(values, |row| {
        Ok(Domain {
            host: id_at(row, 0)?,
            project: id_at(row, 1)?,
            proof: row.get(2)?,
            created_at: row.get(3)?,
            is_verified: row.get(4)?,
            is_proof_found: row.get(14)?,
            is_published: row.get(5)?,
            points_here: row.get(6)?,
            checked_at: row.get(7)?,
            dns_problem: row.get(8)?,
            expires_at: row.get(9)?,
            renew_at: row.get(10)?,
            refusals: row.get(11)?,
            refused_at: row.get(12)?,
            refusal: row.get(13)?,
        })
    })?;
    rows.collect()
}

pub fn all(db: &Connection) -> Result<Vec<Domain>> {
    select(db, "true", [])
}

pub fn of_project(db: &Connection, project: &ProjectId) -> Result<Vec<Domain>> {
    select(db, "project_id = ?1", [project.as_str()])
}

pub fn named(db: &Connection, host: &Host) -> Result<Option<Domain>> {
    Ok(select(db, "host = ?1", [host.as_str()])?.pop())
}

/// Changes nothing if the project has the domain. `user` is nobody for an admin, who may take a freed one.
pub fn add(
    db: &Connection,
    project: &ProjectId,
    host: &Host,
    user: Option<&UserId>,
) -> Result<Result<(), Error>> {
    let taken = |message| Ok(Err(Error::new(Code::AlreadyExists, message)));
    match named(db, host)? {
        Some(domain) if domain.project == *project => return Ok(Ok(())),
        Some(_) => {
            return taken(format!(
                "{host} belongs to another project; remove it there first, or, if that project never \
                 proved it, ask an admin to run `redstone domain free {host}`"
            ));
        }
        None => {}
    }
    let holder = "SELECT user_id FROM domain_holders WHERE host = ?1";
    let holder: Option<String> =
        db.query_row(holder, [host.as_str()], |row| row.get(0)).optional()?;
    if holder.zip(user).is_some_and(|(holder, user)| holder != user.as_str()) {
        return taken(format!(
            "{host} served another user's app, whose cookies and storage browsers may still hold; ask \
             an admin to run `redstone domain free {host}`"
        ));
    }
    if of_project(db, project)?.len() >= MOST_DOMAINS {
        let message = format!("a project has at most {MOST_DOMAINS} domains; remove one first");
        return Ok(Err(Error::new(Code::LimitExceeded, message)));
    }
    let proof = new_proof();
    let sql = "INSERT INTO domains (host, project_id, proof, created_at) VALUES (?1, ?2, ?3, ?4)";
    db.execute(sql, params![host.as_str(), project.as_str(), proof, now()]).map(|_| Ok(()))
}

pub fn remove(db: &Connection, domain: &Domain) -> Result<()> {
    db.execute("DELETE FROM domains WHERE proof = ?1", [&domain.proof]).map(drop)
}

/// Whether there was a holder to forget.
pub fn forget_holder(db: &Connection, host: &Host) -> Result<bool> {
    Ok(db.execute("DELETE FROM domain_holders WHERE host = ?1", [host.as_str()])? > 0)
}

/// `verified_at` keeps up with `checked_at` for as long as the proof is found.
/// A look that missed it does not overwrite one that ended meanwhile.
pub fn note_look(db: &mut Connection, domain: &Domain) -> Result<()> {
    let Domain { proof, is_proof_found, points_here, dns_problem, .. } = domain;
    let both = db.transaction()?;
    both.execute(
        "UPDATE domains SET checked_at = ?2, points_here = ?3, dns_problem = ?4,
            verified_at = iif(?5, ?2, verified_at)
        WHERE proof = ?1 AND (?5 OR checked_at = ?6)",
        params![proof, now(), points_here, dns_problem, is_proof_found, domain.checked_at],
    )?;
    both.execute(
        "INSERT OR REPLACE INTO domain_holders (host, user_id)
        SELECT host, owner FROM domains JOIN projects ON projects.id = project_id
        WHERE proof = ?1 AND verified_at IS NOT NULL",
        [proof],
    )?;
    both.commit()
}

/// The old proof was public, so whoever has the domain next could set it again.
pub fn note_lapse(db: &Connection, domain: &Domain) -> Result<()> {
    let proof = new_proof();
    let problem = format!(
        "Its proof is gone, so it is no longer served. If the domain is still yours, set the TXT \
         record {} to the new value {proof}, and keep it.",
        domain.proof_name()
    );
    let sql = "UPDATE domains SET proof = ?2, verified_at = NULL, points_here = 0, checked_at = ?3,
        dns_problem = ?4 WHERE proof = ?1";
    db.execute(sql, params![domain.proof, proof, now(), problem]).map(drop)
}

/// Should the order's outcome never be noted, it is repeated a minute later.
pub fn note_attempt(db: &Connection, domain: &Domain) -> Result<()> {
    let sql = "UPDATE domains SET renew_at = ?2 WHERE proof = ?1";
    db.execute(sql, params![domain.proof, now() + 60_000]).map(drop)
}

pub fn note_certificate(
    db: &Connection,
    domain: &Domain,
    Certificate { chain, key }: &Certificate,
) -> Result<()> {
    let sql = "UPDATE domains SET certificate_chain = ?2, certificate_key = ?3, expires_at = ?4,
        renew_at = ?5, refusals = 0, refusal = NULL WHERE proof = ?1";
    db.execute(sql, params![domain.proof, chain, key, domain.expires_at, domain.renew_at]).map(drop)
}

/// The certificate that it has stays.
pub fn note_refusal(db: &Connection, domain: &Domain, refusal: &str) -> Result<()> {
    let sql =
        "UPDATE domains SET refusal = ?2, refusals = refusals + 1, refused_at = ?3, renew_at = ?4
        WHERE proof = ?1";
    db.execute(sql, params![domain.proof, refusal, now(), domain.retry_at(now())]).map(drop)
}

pub fn retry_now(db: &Connection, domain: &Domain) -> Result<()> {
    db.execute("UPDATE domains SET renew_at = 0, refusal = NULL WHERE proof = ?1", [&domain.proof])
        .map(drop)
}

/// Those whose DNS has proved who controls them.
pub fn verified(db: &Connection) -> Result<Vec<CustomDomain>> {
    let mut statement = db.prepare_cached(
        "SELECT host, project_id, certificate_chain, certificate_key FROM domains
        WHERE verified_at IS NOT NULL ORDER BY host",
    )?;
    let rows = statement.query_map([], |row| {
        let (chain, key): (Option<String>, Option<String>) = (row.get(2)?, row.get(3)?);
        let certificate = chain.zip(key).map(|(chain, key)| Certificate { chain, key });
        Ok(CustomDomain {
            host: row.get(0)?,
            project_id: row.get(1)?,
            certificate,
            challenge: None,
        })
    })?;
    rows.collect()
}

/// The URL and the key of Redstone's account at a certificate authority.
pub fn account(db: &Connection, directory: &str) -> Result<Option<(String, Vec<u8>)>> {
    let sql = "SELECT url, key FROM acme_accounts WHERE directory = ?1";
    db.query_row(sql, [directory], |row| Ok((row.get(0)?, row.get(1)?))).optional()
}

pub fn set_account(db: &Connection, directory: &str, url: &str, key: &[u8]) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO acme_accounts (directory, url, key) VALUES (?1, ?2, ?3)";
    db.execute(sql, params![directory, url, key]).map(drop)
}
