//! Reads the audit log, with the present names of what its ids stand for. It gives no project's name (U3).

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use redstone_common::ids::ProjectId;
use redstone_common::{Error, Result};
use rusqlite::types::Value;
use rusqlite::{Connection, Row, params_from_iter};

const DAY_MS: i64 = 24 * 60 * 60 * 1000;
const SELECT: &str = "SELECT audit.number, at, audit.user, action, target, via, details, audit.kind,
        coalesce(holder.name, ''), coalesce(token.name, ''),
        coalesce(way.kind, ''), iif(way.kind = 'token', way.name, '')
    FROM audit
    LEFT JOIN projects ON audit.kind = 'project' AND projects.id = target AND projects.state = 'ready'
    LEFT JOIN credentials AS token ON audit.kind = 'token' AND token.id = target
    LEFT JOIN users AS holder ON holder.id = coalesce(projects.owner, token.user)
    LEFT JOIN credentials AS way ON way.id = substr(via, 1, instr(via || ' ', ' ') - 1)";

pub struct Entry {
    /// Rises with each new entry.
    pub number: i64,
    pub at: i64,
    pub user: String,
    pub action: String,
    pub target: String,
    pub via: String,
    pub details: String,
    pub target_kind: String,
    pub target_owner: String,
    pub target_name: String,
    pub via_kind: String,
    pub via_name: String,
}

/// A filter as a request gives it. An empty field lets every entry through.
#[derive(Default)]
pub struct Asked {
    pub user: String,
    pub project_id: String,
    pub action: String,
    pub since: String,
    pub until: String,
}

/// Conditions in SQL, each with the one value that it binds.
#[derive(Clone)]
pub struct Filter(Vec<(&'static str, Value)>);

impl Filter {
    pub fn parse(asked: &Asked) -> Result<Self> {
        let mut conditions = Vec::new();
        if let Some(user) = given(&asked.user) {
            let by_them = "audit.user COLLATE NOCASE =
                (SELECT coalesce(users.name, asked) FROM (SELECT ? AS asked) LEFT JOIN users ON id = asked)";
            conditions.push((by_them, Value::Text(user.into())));
        }
        if let Some(project) = given(&asked.project_id) {
            let id = project.parse::<ProjectId>()?.to_string();
            conditions.push(("audit.kind = 'project' AND target = ?", Value::Text(id)));
        }
        if let Some(action) = given(&asked.action) {
            let prefix = format!("{}.", action.trim_end_matches(['.', '*']).to_ascii_lowercase());
            conditions.push(("instr(action || '.', ?) = 1", Value::Text(prefix)));
        }
        let since = given(&asked.since).map(|text| span("since", text)).transpose()?;
        let until = given(&asked.until).map(|text| span("until", text)).transpose()?;
        if since.zip(until).is_some_and(|((first, _), (_, last))| last < first) {
            return Err(Error::invalid("the time to search ends before it begins"));
        }
        conditions.extend(since.map(|(first, _)| ("at >= ?", Value::Integer(first))));
        conditions.extend(until.map(|(_, last)| ("at <= ?", Value::Integer(last))));
        Ok(Self(conditions))
    }

    /// Newest first.
    pub fn find(
        self,
        db: &Connection,
        before: Option<i64>,
        most: usize,
    ) -> rusqlite::Result<Vec<Entry>> {
        let earlier = ("audit.number < ?", Value::Integer(before.unwrap_or(i64::MAX)));
        let (conditions, values): (Vec<_>, Vec<_>) = self.0.into_iter().chain([earlier]).unzip();
        let conditions = conditions.join(" AND ");
        let sql = format!("{SELECT} WHERE {conditions} ORDER BY audit.number DESC LIMIT {most}");
        db.prepare(&sql)?.query_map(params_from_iter(values), read)?.collect()
    }
}

fn given(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

/// The first and the last millisecond of a moment, or of a day in UTC.
fn span(field: &str, text: &str) -> Result<(i64, i64)> {
    if let Ok(moment) = text.parse::<Timestamp>() {
        return Ok((moment.as_millisecond(), moment.as_millisecond()));
    }
    let ago = [('m', 60_000), ('h', 3_600_000), ('d', DAY_MS)]
        .into_iter()
        .find_map(|(unit, ms)| Some(i64::from(text.strip_suffix(unit)?.parse::<u32>().ok()?) * ms));
    if let Some(moment) = ago.map(|ago| redstone_store::now() - ago) {
        return Ok((moment, moment));
    }
    let day =
        Date::strptime("%Y-%m-%d", text).and_then(|day| TimeZone::UTC.to_timestamp(day.into()));
    let start = day.map(Timestamp::as_millisecond).map_err(|_| {
        Error::invalid(format!(
            "{field} takes a date such as 2027-01-31, a time such as 2027-01-31T09:30:00Z, or an age such as 7d"
        ))
    })?;
    Ok((start, start + DAY_MS - 1))
}

fn read(row: &Row) -> rusqlite::Result<Entry> {
    Ok(Entry {
        number: row.get(0)?,
        at: row.get(1)?,
        user: row.get(2)?,
        action: row.get(3)?,
        target: row.get(4)?,
        via: row.get(5)?,
        details: row.get(6)?,
        target_kind: row.get(7)?,
        target_owner: row.get(8)?,
        target_name: row.get(9)?,
        via_kind: row.get(10)?,
        via_name: row.get(11)?,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use redstone_store::Db;

    use super::*;
    use crate::accounts::users::FIRST_ADMIN;

    #[test]
    fn each_filter_takes_its_text_as_text() {
        let test = |db: &mut Connection| {
            db.execute_batch(
                "INSERT INTO audit (at, user, action, kind, target, via) VALUES
                (0, 'admin', 'user.create', 'user', 'pr0000000000000000', 'uid 0'),
                (86399999, 'Ada', 'user.create_admin', 'user', 'bob', 'uid 0'),
                (86400000, 'Ada', 'file.write', 'project', 'pr0000000000000000', 'uid 0')",
            )?;
            let found = |change: &dyn Fn(&mut Asked)| {
                let mut asked = Asked::default();
                change(&mut asked);
                let entries = Filter::parse(&asked).unwrap().find(db, None, 9).unwrap();
                entries.iter().map(|entry| entry.number).collect::<Vec<_>>()
            };
            assert_eq!(found(&|_| ()), [3, 2, 1]);
            assert_eq!(found(&|asked| asked.user = " ADA".into()), [3, 2]);
            assert_eq!(found(&|asked| asked.user = FIRST_ADMIN.into()), [1]);
            assert_eq!(found(&|asked| asked.project_id = "pr0000000000000000".into()), [3]);
            assert_eq!(found(&|asked| asked.action = "User.".into()), [2, 1]);
            assert_eq!(found(&|asked| asked.action = "user.create".into()), [1]);
            assert_eq!(found(&|asked| asked.until = "1970-01-01".into()), [2, 1]);
            assert_eq!(found(&|asked| asked.since = "1970-01-02T01:00:00+01:00".into()), [3]);
            for odd in ["%", "_ser", "' OR 1 --", "*"] {
                assert!(found(&|asked| asked.action = odd.into()).is_empty(), "{odd}");
                assert!(found(&|asked| asked.user = odd.into()).is_empty(), "{odd}");
            }
            Ok(())
        };
        Db::open(":memory:").unwrap().call_blocking(test).unwrap();
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_date_is_the_whole_of_its_day_and_a_time_needs_its_zone(
            day in "20[0-9]{2}-0[1-9]-[12][1-8]",
            time in "T[01][0-9]:[0-5][0-9]:[0-5][0-9]",
        ) {
            let (first, last) = span("since", &day).unwrap();
            let (moment, same) = span("since", &format!("{day}{time}Z")).unwrap();
            prop_assert!(first <= moment && moment == same && moment <= last);
            prop_assert_eq!(last - first + 1, DAY_MS);
            let without_zone = format!("{day}{time}");
            prop_assert!(span("since", &without_zone).is_err());
        }
    }
}
