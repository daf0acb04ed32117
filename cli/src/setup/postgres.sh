# Initialises the cluster that each app gets a copy of. It runs once, as nobody, in a container
# without a network, whose files then become the image.
# shellcheck shell=sh
set -eu
mkdir /var/tmp/postgres
cd /var/tmp/postgres
ln -s /usr/lib/postgresql/*/bin bin

# Indexes depend on the order of text, and this locale's is the same in every image. Small segments
# let the log fit a small volume. With checksums, on by default from 18, merely reading a table
# writes to the log, and a full volume could not be exported.
no_checksums=$(bin/initdb --help | grep -o -e --no-data-checksums || true)
bin/initdb --pgdata=cluster --username=postgres --auth=reject --encoding=UTF8 --locale=C.UTF-8 \
    ${no_checksums:+"$no_checksums"} --wal-segsize=1 --no-sync >&2

as_superuser() {
    bin/postgres --single -D cluster -F -c exit_on_error=on -c log_checkpoints=off \
        -c min_wal_size=2MB -c max_wal_size=2MB -c wal_recycle=off "$1" >/dev/null
}
as_superuser postgres <<'END'
CREATE ROLE app LOGIN
CREATE DATABASE app OWNER app TEMPLATE template0
END
# With one database, a dump of it is all the data, and a copy of the cluster is a third of the size.
as_superuser app <<'END'
ALTER SCHEMA public OWNER TO app
ALTER ROLE postgres NOLOGIN
UPDATE pg_database SET datistemplate = false
DROP DATABASE postgres
DROP DATABASE template0
DROP DATABASE template1
CHECKPOINT
END

# The shim gives the server its settings at each start.
rm -f cluster/*.conf cluster/postmaster.opts
chmod -R a+rX .
