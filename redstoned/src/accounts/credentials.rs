//! The secrets that Redstone hands out: sessions, tokens, invitations and share links (U2).
//!
//! A secret is `rs_<id>_<256 random bits>`. The id finds its row, which holds only a hash of the
//! whole. Nobody can guess that many bits, so a fast hash is enough.

use std::time::Duration;

use redstone_common::ids::{CredentialId, ProjectId, UserId, random_hex};
use redstone_common::{Code, Error};
use redstone_store::{Db, now};
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::rows::id_at;

/// Noting every use would make every request wait for the disk.
const USE_NOTED_EVERY_MS: i64 = 60_000;
const LIVE: &str = "SELECT id, user, project, name, created_at, used_at, expires_at, number, hash,
    read_only FROM credentials WHERE kind = ?1 AND coalesce(expires_at > ?2, 1)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Session,
    Token,
    Invite,
    Share,
}

impl Kind {
    pub fn refusal(self) -> Error {
        let message = match self {
            Self::Session => "the session has ended; sign in again",
            Self::Token => "the token is wrong, revoked or expired; see `redstone token create`",
            Self::Invite => "this link is used up or too old; ask an admin for a new one",
            Self::Share => "this link has expired or was revoked; ask its sender for a new one",
        };
        Error::new(Code::Unauthenticated, message)
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Session => "session",
            Self::Token => "token",
            Self::Invite => "invite",
            Self::Share => "share",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Credential {
    pub id: CredentialId,
    pub user: UserId,
    /// What a share link opens, or all that a token reaches.
    pub project: Option<ProjectId>,
    pub read_only: bool,
    pub name: String,
    pub created_at: i64,
    pub used_at: Option<i64>,
    pub expires_at: Option<i64>,
    /// Rises with each new credential.
    pub order: i64,
    hash: blake3::Hash,
}

pub struct Wanted {
    pub kind: Kind,
    pub user: UserId,
    pub project: Option<ProjectId>,
    pub read_only: bool,
    pub name: String,
    /// `None` lasts until it is revoked.
    pub valid: Option<Duration>,
    /// The token that asks for it, which it may not outlive.
    pub maker: Option<Credential>,
    /// The admin who asks for it on another user's behalf.
    pub issuer: Option<UserId>,
}

/// What the user of a credential that is still accepted may do.
pub struct Standing {
    pub admin: bool,
}

impl Wanted {
    pub fn new(kind: Kind, user: &UserId, valid: Option<Duration>) -> Self {
        let (user, name) = (user.clone(), String::new());
        Self { kind, user, project: None, read_only: false, name, valid, maker: None, issuer: None }
    }
}

/// Gives the secret, which can never be had again.
pub fn issue(db: &Connection, wanted: Wanted) -> rusqlite::Result<(Credential, String)> {
    const INSERT: &str = "INSERT INTO credentials
        (id, kind, hash, user, project, name, created_at, expires_at, parent, read_only)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
        RETURNING id, user, project, name, created_at, used_at, expires_at, number, hash, read_only";
    const ISSUERS: &str = "INSERT INTO issuers (credential, admin) SELECT ?1, id FROM users
        WHERE id = ?2 OR id IN (SELECT admin FROM issuers WHERE credential = ?3)";
    let (id, now) = (CredentialId::random(), now());
    let secret = format!("rs_{id}_{}", random_hex(32));
    let hash = blake3::hash(secret.as_bytes());
    let ends = [
        wanted.valid.map(|valid| now + valid.as_millis() as i64),
        wanted.maker.as_ref().and_then(|maker| maker.expires_at),
    ];
    // A link becomes a password, so it goes with its token. A token stays: that is how one is rotated.
    let maker = wanted.maker.as_ref().map(|maker| maker.id.as_str());
    let parent = maker.filter(|_| wanted.kind == Kind::Invite);
    let values = params![
        id.as_str(),
        wanted.kind.as_str(),
        hash.as_bytes(),
        wanted.user.as_str(),
        wanted.project.as_ref().map(ProjectId::as_str),
        wanted.name,
        now,
        ends.into_iter().flatten().min(),
        parent,
        wanted.read_only,
    ];
    db.execute("DELETE FROM credentials WHERE expires_at <= ?1", [now])?;
    let issued: Vec<_> = db.prepare(INSERT)?.query_map(values, read)?.collect::<Result<_, _>>()?;
    let issued = issued.into_iter().next().ok_or(rusqlite::Error::QueryReturnedNoRows)?;
    // A share link gives an admin nothing that the owner would not give to any visitor.
    if wanted.kind != Kind::Share {
        db.execute(
            ISSUERS,
            params![id.as_str(), wanted.issuer.as_ref().map(UserId::as_str), maker],
        )?;
    }
    Ok((issued, secret))
}

/// The credential that `secret` proves, unless it has expired or was revoked.
pub fn verify(db: &Connection, kind: Kind, secret: &str) -> rusqlite::Result<Option<Credential>> {
    let found = get(db, kind, secret.split('_').nth(1).unwrap_or_default())?;
    // Hashes compare in constant time.
    Ok(found.filter(|found| found.hash == blake3::hash(secret.as_bytes())))
}

/// Whether this use was the first for a minute.
pub async fn note_use(db: &Db, credential: &Credential) -> bool {
    let is_news = credential.used_at.is_none_or(|then| now() - then >= USE_NOTED_EVERY_MS);
    if is_news {
        let sql = "UPDATE credentials SET used_at = ?2 WHERE id = ?1 AND used_at IS ?3";
        let values = (credential.id.to_string(), now(), credential.used_at);
        // A full disk must not lock anybody out: deleting a project is how it is mended.
        db.call(move |db| db.execute(sql, values)).await.ok();
    }
    is_news
}

pub fn get(db: &Connection, kind: Kind, id: &str) -> rusqlite::Result<Option<Credential>> {
    let mut query = db.prepare_cached(&format!("{LIVE} AND id = ?3"))?;
    query.query_row(params![kind.as_str(), now(), id], read).optional()
}

/// Nothing, if it would no longer be accepted.
pub fn standing(db: &Connection, id: &CredentialId) -> rusqlite::Result<Option<Standing>> {
    let sql = "SELECT admin FROM credentials JOIN users ON users.id = user
        WHERE credentials.id = ?1 AND coalesce(expires_at > ?2, 1) AND NOT disabled";
    let read = |row: &Row| Ok(Standing { admin: row.get(0)? });
    db.prepare_cached(sql)?.query_row(params![id.as_str(), now()], read).optional()
}

/// The id and name of the user who is signed in by a session or a token, if it is still accepted.
pub fn bearer(db: &Connection, id: &CredentialId) -> rusqlite::Result<Option<(UserId, String)>> {
    let sql = "SELECT users.id, users.name FROM credentials JOIN users ON users.id = user
        WHERE credentials.id = ?1 AND kind IN ('session', 'token')";
    let read = |row: &Row| Ok((id_at(row, 0)?, row.get(1)?));
    let user = db.prepare_cached(sql)?.query_row([id.as_str()], read).optional()?;
    Ok(if holds(db, id)? { user } else { None })
}

pub fn holds(db: &Connection, id: &CredentialId) -> rusqlite::Result<bool> {
    standing(db, id).map(|standing| standing.is_some())
}

/// Whether a visit to the project's preview may rest on it. A share link counts as its maker does.
pub fn opens_preview(
    db: &Connection,
    id: &CredentialId,
    project: &ProjectId,
) -> rusqlite::Result<bool> {
    let sql =
        "SELECT 1 FROM credentials JOIN roles USING (user) WHERE id = ?1 AND roles.project = ?2
        AND coalesce(credentials.project = ?2, 1) AND (kind != 'share' OR role = 'owner')";
    Ok(holds(db, id)? && db.prepare_cached(sql)?.exists([id.as_str(), project.as_str()])?)
}

/// All of one kind that belong to a user or to a project, newest first.
pub fn list(db: &Connection, kind: Kind, holder: &str) -> rusqlite::Result<Vec<Credential>> {
    let sql = format!("{LIVE} AND (user = ?3 OR project = ?3) ORDER BY number DESC");
    db.prepare_cached(&sql)?.query_map(params![kind.as_str(), now(), holder], read)?.collect()
}

pub fn revoke(db: &Connection, id: &CredentialId) -> rusqlite::Result<()> {
    db.execute("DELETE FROM credentials WHERE id = ?1", [id.as_str()]).map(drop)
}

pub fn revoke_all(
    db: &Connection,
    kind: Kind,
    user: &UserId,
    spared: Option<&CredentialId>,
) -> rusqlite::Result<()> {
    let sql = "DELETE FROM credentials WHERE kind = ?1 AND user = ?2 AND id IS NOT ?3";
    let spared = spared.map(CredentialId::as_str);
    db.execute(sql, params![kind.as_str(), user.as_str(), spared]).map(drop)
}

/// Revokes those of a user that are for this project alone.
pub fn revoke_for_project(
    db: &Connection,
    kind: Kind,
    user: &UserId,
    project: &ProjectId,
) -> rusqlite::Result<()> {
    let sql = "DELETE FROM credentials WHERE kind = ?1 AND user = ?2 AND project = ?3";
    db.execute(sql, [kind.as_str(), user.as_str(), project.as_str()]).map(drop)
}

/// Revokes the tokens and links that an admin made for other users, and all made with those.
pub fn revoke_issued_by(db: &Connection, admin: &UserId) -> rusqlite::Result<()> {
    let sql =
        "DELETE FROM credentials WHERE id IN (SELECT credential FROM issuers WHERE admin = ?1)";
    db.execute(sql, [admin.as_str()]).map(drop)
}

fn read(row: &Row) -> rusqlite::Result<Credential> {
    Ok(Credential {
        id: id_at(row, 0)?,
        user: id_at(row, 1)?,
        project: row.get::<_, Option<String>>(2)?.map(|_| id_at(row, 2)).transpose()?,
        read_only: row.get(9)?,
        name: row.get(3)?,
        created_at: row.get(4)?,
        used_at: row.get(5)?,
        expires_at: row.get(6)?,
        order: row.get(7)?,
        hash: blake3::Hash::from_bytes(row.get(8)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::accounts::users::FIRST_ADMIN;

    #[test]
    fn a_secret_proves_only_its_own_kind_whole_and_in_time() {
        let admin = FIRST_ADMIN.parse().unwrap();
        let test = |db: &mut Connection| {
            let (token, secret) = issue(db, Wanted::new(Kind::Token, &admin, None))?;
            assert_eq!(verify(db, Kind::Token, &secret)?.unwrap().id, token.id);
            assert!(verify(db, Kind::Session, &secret)?.is_none());
            let guessed = format!("rs_{}_{}", token.id, random_hex(32));
            for wrong in ["", token.id.as_str(), &secret[..secret.len() - 1], &guessed] {
                assert!(verify(db, Kind::Token, wrong)?.is_none(), "{wrong}");
            }
            let (_, expired) = issue(db, Wanted::new(Kind::Token, &admin, Some(Duration::ZERO)))?;
            assert!(verify(db, Kind::Token, &expired)?.is_none());
            assert!(holds(db, &token.id)?);
            revoke(db, &token.id)?;
            assert!(verify(db, Kind::Token, &secret)?.is_none() && !holds(db, &token.id)?);
            Ok(())
        };
        Db::open(":memory:").unwrap().call_blocking(test).unwrap();
    }
}
