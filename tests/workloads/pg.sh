#!/bin/sh
# Private PostgreSQL (own inode, user nobody, unix socket only). Run as root.
# usage: pg.sh DIR start|stop|sql [psql args]|bench [pgbench args]|queries N|long BYTES|lock|checkpoint
set -eu
D=$1; C=$2; shift 2
S=$(printf '%s\n' /usr/lib/postgresql/* | sort -V | tail -1); B=$D$S/bin
as() { setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }
sql() { "$S/bin/psql" -XqAt -h "$D/run" -U t -d postgres "$@"; }
case $C in
start)
  mkdir -p "$B" "$D/usr/share" "$D/run"; cp "$S/bin/postgres" "$S/bin/initdb" "$S/bin/pg_ctl" "$B"
  ln -sfn "$S/lib" "$B/../lib"; ln -sfn /usr/share/postgresql "$D/usr/share/postgresql"
  chown 65534:65534 "$D/run"; chmod 700 "$D/run"; cd "$D/run"
  [ -d data ] || as "$B/initdb" -N -A trust -U t --locale=C -E UTF8 -D "$D/run/data" >/dev/null
  as "$B/pg_ctl" -s -w -D "$D/run/data" -l "$D/run/log" -o "-c listen_addresses= -k $D/run -c autovacuum=off -c fsync=off -c jit=off -c shared_buffers=16MB -c checkpoint_timeout=1h -c bgwriter_lru_maxpages=0 -c log_checkpoints=on -c log_lock_waits=on -c deadlock_timeout=100ms" start
  echo "binary=$B/postgres postmaster=$(head -1 data/postmaster.pid)";;
stop) cd "$D/run"; as "$B/pg_ctl" -s -w -D "$D/run/data" -m fast stop;;
sql) sql "$@";;
bench) "$S/bin/pgbench" -h "$D/run" -U t "$@" postgres;;
queries) seq "$1" | sed 's/.*/select &;/' | sql >/dev/null;; # N query__start and N query__done, one new backend
long) sql -c "select '$(head -c $(($1 - 13)) /dev/zero | tr '\0' x)END';" >/dev/null;; # text is exactly BYTES long, ends END';
lock) # one lock__wait__start/done; args: 5 (db oid), 0, 4242, 1, 10 (advisory), 7 (Exclusive); truth: "acquired ... after X ms"
  sql -c 'select pg_advisory_lock(4242), pg_sleep(1)' >/dev/null & sleep 0.3
  sql -c 'select pg_advisory_lock(4242)' >/dev/null; wait; grep acquired "$D/run/log" | tail -1;;
checkpoint) # one checkpoint__done(written, NBuffers=2048, added, removed, recycled); truth: the log line
  sql -c 'create table if not exists c(i int)' -c 'insert into c select generate_series(1,50000)' -c checkpoint 2>/dev/null
  grep 'checkpoint complete' "$D/run/log" | tail -1;;
esac
