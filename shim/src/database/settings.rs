//! The server's settings and who may log in. Both are written at each start, outside the volume.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use redstone_frameworks::postgres::{DATABASE, PORT, ROLE};

const FIXED: &str = "\
listen_addresses = ''
max_connections = 80
superuser_reserved_connections = 0
timezone = 'UTC'
log_timezone = 'UTC'
default_text_search_config = 'pg_catalog.english'
shared_buffers = 32MB
maintenance_work_mem = 32MB
effective_cache_size = 256MB
autovacuum_max_workers = 2
max_worker_processes = 2
jit = off
# A sandbox has no /dev/shm.
dynamic_shared_memory_type = sysv
# The shim does that, after it has made room.
restart_after_crash = off
# Nothing replicates, so a bulk load need not be written twice.
wal_level = minimal
max_wal_senders = 0
# Only what concerns the server. An app's errors are the app's to log.
log_min_messages = log
log_min_error_statement = panic
log_line_prefix = ''
log_checkpoints = off
checkpoint_warning = 0
";

/// Returns the path of the main file.
pub fn write(temp: &Path, sockets: &Path, cap: u64) -> io::Result<PathBuf> {
    let [main, logins, names] =
        ["postgresql.conf", "pg_hba.conf", "pg_ident.conf"].map(|name| temp.join(name));
    // Only the app's own sandboxes have the socket, so a password would keep nobody out. Whatever
    // this line does not name is refused.
    fs::write(&logins, format!("local {DATABASE} {ROLE} trust\n"))?;
    fs::write(&names, "")?;
    let log_mb = ((cap >> 20) / 8).clamp(4, 512);
    let (logins, names, sockets) = (logins.display(), names.display(), sockets.display());
    let own = format!(
        "hba_file = '{logins}'\nident_file = '{names}'\nunix_socket_directories = '{sockets}'\n\
         port = {PORT}\nmin_wal_size = 4MB\nmax_wal_size = {log_mb}MB\n"
    );
    fs::write(&main, own + FIXED)?;
    Ok(main)
}
