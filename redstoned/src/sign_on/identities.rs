//! The table that binds an issuer and a subject to an account, and the name that a new one gets (U8).

use redstone_common::ids::UserId;
use rusqlite::{Connection, OptionalExtension};

use super::person::Person;
use crate::accounts::users;
use crate::rows::id_at;

/// Leaves room for a number within a name's limit.
const MOST_STEM_CHARACTERS: usize = 48;

pub fn account_of(db: &Connection, person: &Person) -> rusqlite::Result<Option<UserId>> {
    let sql = "SELECT user FROM identities WHERE issuer = ?1 AND subject = ?2";
    db.query_row(sql, [&person.issuer, &person.subject], |row| id_at(row, 0)).optional()
}

/// In place of the account's earlier identity. It fails if another account has this one.
pub fn bind(db: &Connection, user: &UserId, person: &Person) -> rusqlite::Result<()> {
    let sql = "INSERT INTO identities (user, issuer, subject, email) VALUES (?1, ?2, ?3, ?4)
        ON CONFLICT (user) DO UPDATE SET issuer = ?2, subject = ?3, email = ?4";
    let Person { issuer, subject, email, .. } = person;
    db.execute(sql, (user.as_str(), issuer, subject, email)).map(drop)
}

pub fn unbind(db: &Connection, user: &UserId) -> rusqlite::Result<()> {
    db.execute("DELETE FROM identities WHERE user = ?1", [user.as_str()]).map(drop)
}

/// The provider's name for them, with a number after it if that is taken.
pub fn free_name(db: &Connection, person: &Person) -> rusqlite::Result<String> {
    let stem = person.names.iter().find_map(|name| stem(name)).unwrap_or_else(|| "user".into());
    let (mut name, mut number) = (stem.clone(), 1);
    while users::find(db, &name)?.is_some() {
        number += 1;
        name = format!("{stem}-{number}");
    }
    Ok(name)
}

fn stem(name: &str) -> Option<String> {
    let words = Vec::from_iter(name.split('@').next()?.split_whitespace());
    users::parse_name(&String::from_iter(words.join(".").chars().take(MOST_STEM_CHARACTERS))).ok()
}

#[cfg(test)]
mod tests {
    use redstone_store::Db;

    use super::*;

    #[test]
    fn a_new_account_gets_the_first_usable_name_and_never_a_taken_one() {
        let long = "x".repeat(99);
        let test = |db: &mut Connection| {
            for (names, expected) in [
                (&["ada@acme.example"][..], "ada"),
                (&["ADA"], "ADA-2"),
                (&["ada"], "ada-3"),
                (&["admin"], "admin-2"),
                (&["José", "", "Grace Hopper"], "Grace.Hopper"),
                (&["<b>", users::FIRST_ADMIN], "user"),
                (&[long.as_str()], &long[..MOST_STEM_CHARACTERS]),
            ] {
                let names = names.iter().map(ToString::to_string).collect();
                let name = free_name(db, &Person { names, ..Default::default() })?;
                assert_eq!(name, expected);
                users::add(db, &name, false)?;
            }
            Ok(())
        };
        Db::open(":memory:").unwrap().call_blocking(test).unwrap();
    }
}
