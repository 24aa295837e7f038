#include "engine/rewrites.h"

#include "common/clock.h"
#include "common/inotify.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

// If we hear of no close, a file counts as finished this long after the last write.
#define QUIET_NS (100 * NS_PER_MS)
// inotify tells of a close just before the file has one writer less.
#define CLOSING_NS NS_PER_MS
// An open with O_NONBLOCK does not wait for a lease, but fails. Its next try must not.
#define NO_LEASE_NS (30 * NS_PER_S)

// Returns -EAGAIN while the file is open for writing.
static int take_lease(struct binary *binary)
{
	binary->has_lease = !fcntl(binary->fd, F_SETOWN, getpid()) &&
			    !fcntl(binary->fd, F_SETSIG, SIGCONT) &&
			    !fcntl(binary->fd, F_SETLEASE, F_RDLCK);
	return binary->has_lease ? 0 : -errno;
}

void rewrites_drop_lease(struct binary *binary)
{
	if (binary->has_lease)
		fcntl(binary->fd, F_SETLEASE, F_UNLCK);
	binary->has_lease = false;
}

// A file whose debug data is being downloaded counts as still being written.
static void replan(struct rewrites *rewrites, struct binary *binary)
{
	if (catalog_replan(rewrites->catalog, binary))
		return;
	rewrites_drop_lease(binary);
	binary->write_state = WRITE_UNDER_WAY;
	binary->waits_for_lease = false;
	binary->write_retry_ns = clock_now_ns() + QUIET_NS;
}

void rewrites_watch(struct rewrites *rewrites, struct binary *binary)
{
	char path[32];

	if (binary->write_state != WRITE_UNWATCHED)
		return;
	if (rewrites->fd < 0)
		rewrites->fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	snprintf(path, sizeof path, "/proc/self/fd/%d", binary->fd);
	take_lease(binary);
	binary->write_watch = inotify_add_watch(rewrites->fd, path, IN_MODIFY | IN_CLOSE_WRITE);
	if (binary->write_watch < 0 && !binary->has_lease)
		diag_note("cannot watch %s for changes: %m; do not overwrite it while it is traced",
			  binary->path);
	binary->write_state = WRITE_NONE;
	binary->write_retry_ns = NEVER;
	if (binary_has_changed(binary))
		replan(rewrites, binary);
}

void rewrites_unwatch(struct rewrites *rewrites, struct binary *binary)
{
	bool is_shared = false;

	rewrites_drop_lease(binary);
	vec_each(other, &rewrites->catalog->binaries)
		is_shared |= *other != binary && (*other)->write_watch == binary->write_watch;
	if (binary->write_state != WRITE_UNWATCHED && !is_shared)
		inotify_rm_watch(rewrites->fd, binary->write_watch);
	binary->write_state = WRITE_UNWATCHED;
}

static void make_way(struct rewrites *rewrites, struct binary *binary)
{
	if (binary->write_state != WRITE_NONE || binary->armed.state == FILE_RETIRED)
		return;
	binary->write_state = WRITE_WAITING;
	binary->needs_start = false;
	arming_suspend_file(rewrites->arming, &binary->armed);
}

static void take_event(void *context, const struct inotify_event *event)
{
	struct rewrites *rewrites = context;

	vec_each(each, &rewrites->catalog->binaries) {
		struct binary *binary = *each;

		// Under a lease that we still hold, the event is of a write that is over.
		if (binary->write_watch != event->wd ||
		    (binary->write_state == WRITE_NONE &&
		     (binary->has_lease
			      ? fcntl(binary->fd, F_GETLEASE) == F_RDLCK && !binary->is_memfd
			      : !(event->mask & IN_MODIFY))))
			continue;
		make_way(rewrites, binary);
		binary->write_retry_ns =
			clock_now_ns() + (event->mask & IN_CLOSE_WRITE ? CLOSING_NS : QUIET_NS);
	}
}

static void resume(struct rewrites *rewrites, struct binary *binary, uint64_t lease_ns)
{
	binary->write_state = WRITE_NONE;
	binary->write_retry_ns = lease_ns;
	replan(rewrites, binary);
}

static void let_writer_in(struct rewrites *rewrites, struct binary *binary, uint64_t now)
{
	bool had_lease = binary->has_lease;

	catalog_unplan(rewrites->catalog, binary);
	binary->write_state = WRITE_UNDER_WAY;
	binary->waits_for_lease = had_lease && !binary->is_memfd;
	binary->write_retry_ns = MIN(binary->write_retry_ns, now + QUIET_NS);
	rewrites_drop_lease(binary);
	// A writer that waits keeps us from a new lease. If we get one, the writer has finished or
	// was turned away.
	if (!binary->waits_for_lease || take_lease(binary))
		return;
	if (!binary_has_changed(binary))
		rewrites_drop_lease(binary);
	resume(rewrites, binary, binary->has_lease ? NEVER : now + NO_LEASE_NS);
}

static void update_file(struct rewrites *rewrites, struct binary *binary, uint64_t now)
{
	bool is_due = now >= binary->write_retry_ns;

	if (binary->write_state == WRITE_WAITING && !binary->armed.closing_count) {
		let_writer_in(rewrites, binary, now);
	} else if (binary->write_state == WRITE_UNDER_WAY && (is_due || binary->waits_for_lease)) {
		if (take_lease(binary) != -EAGAIN || !binary->waits_for_lease)
			resume(rewrites, binary, NEVER);
		else if (is_due)
			binary->write_retry_ns = now + QUIET_NS;
	} else if (binary->write_state == WRITE_NONE && is_due) {
		binary->write_retry_ns = take_lease(binary) == -EAGAIN ? now + NO_LEASE_NS : NEVER;
	}
}

void rewrites_update(struct rewrites *rewrites, bool had_sigcont)
{
	inotify_drain(rewrites->fd, take_event, rewrites);
	rewrites->deadline_ns = NEVER;
	vec_each(each, &rewrites->catalog->binaries) {
		struct binary *binary = *each;

		if (binary->write_state == WRITE_UNWATCHED || binary->armed.state == FILE_RETIRED)
			continue;
		if (had_sigcont && binary->has_lease && fcntl(binary->fd, F_GETLEASE) != F_RDLCK)
			make_way(rewrites, binary);
		update_file(rewrites, binary, clock_now_ns());
		if (binary->write_state != WRITE_WAITING)
			rewrites->deadline_ns = MIN(rewrites->deadline_ns, binary->write_retry_ns);
	}
}
