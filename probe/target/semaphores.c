#include "target/semaphores.h"

#include "common/procfs.h"
#include "common/workers.h"
#include "elf/image.h"
#include "target/jumps.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>

enum { RAISED = 1, SWEEPS_MAX = 16, WAIT_ROUNDS_MAX = 5000, WAIT_US = 1000 };

// Bytes far past the end of any file. Read locks on them stand for what a usdtprobe is doing.
#define LOCK_TRACING (1LL << 62)
#define LOCK_CLEARING (LOCK_TRACING + 1)

static void set_lock(int fd, off_t byte, short type)
{
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = type, .l_start = byte, .l_len = 1 });
}

static bool is_locked_by_another(int fd, off_t byte)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = byte, .l_len = 1 };

	return !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type == F_RDLCK &&
	       lock.l_start >= LOCK_TRACING;
}

static uint64_t entry_point(pid_t thread)
{
	size_t size = 0;
	char *vector = read_process_file(thread, "auxv", &size);
	const Elf64_auxv_t *entries_64 = (const void *)vector;
	const Elf32_auxv_t *entries_32 = (const void *)vector;
	// No entry's type has a high half, unless that is a 32-bit program's first value.
	bool is_32_bit = size >= sizeof *entries_64 && entries_64->a_type >> 32;
	uint64_t entry = 0;

	for (size_t i = 0; i < size / (is_32_bit ? sizeof *entries_32 : sizeof *entries_64); i++)
		if ((is_32_bit ? entries_32[i].a_type : entries_64[i].a_type) == AT_ENTRY)
			entry = is_32_bit ? entries_32[i].a_un.a_val : entries_64[i].a_un.a_val;
	free(vector);
	return entry;
}

// Where the program has a copy of the library's semaphore; or 0.
static uint64_t address_of_copy(const struct space *space, const struct file_numbers *file,
				const struct manual_semaphore *semaphore)
{
	const struct mapping *program;
	uint64_t distance, entry;
	char path[32];

	if (!semaphore->exported_name)
		return 0;
	snprintf(path, sizeof path, "/proc/%d/exe", space->maps.thread);

	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, path);
	if (fd < 0 || !program_semaphore_distance(fd, semaphore->exported_name, &distance) ||
	    !(entry = entry_point(space->maps.thread)))
		return 0;
	program = space_mapping_at(space, entry);
	return program && !mapping_may_be_of(program, file) ? entry + distance : 0;
}

static bool is_loaded(const struct space *space, const struct file_numbers *file,
		      const struct markers *markers, uint64_t bias, uint64_t address)
{
	const struct mapping *mapping = space_mapping_at(space, address + 1);

	return mapping && mapping->is_writable && !mapping->is_shared &&
	       space_maps_file_at(space, file, bias + markers->last_address, markers->last_offset);
}

static enum gap_reason raise_at(const struct space *space, uint64_t address, bool *was_low)
{
	uint8_t bytes[sizeof(uint16_t)];

	if (!space_read(space, address, bytes, sizeof bytes))
		return space->memory < 0 ? GAP_SEMAPHORE : GAP_NONE; // or it has just gone
	*was_low |= !bytes[0] && !bytes[1];
	if (!bytes[1] && !space_write(space, address + 1, &(uint8_t){ RAISED }, 1) &&
	    space_read(space, address, bytes, sizeof bytes))
		return GAP_SEMAPHORE;
	return GAP_NONE;
}

// The relocation that makes a copy may be yet to come, so the library's own is raised as well.
enum gap_reason semaphores_raise(const struct space *space, const struct file_numbers *file,
				 const struct markers *markers, uint64_t bias, bool *was_low)
{
	enum gap_reason reason = GAP_NONE;

	vec_each(semaphore, &markers->semaphores) {
		uint64_t addresses[] = { semaphore->is_raised_by_kernel ? 0
									: bias + semaphore->address,
					 address_of_copy(space, file, semaphore) };

		for (size_t i = 0; i < LENGTH(addresses) && !reason; i++)
			if (addresses[i])
				reason = is_loaded(space, file, markers, bias, addresses[i])
						 ? raise_at(space, addresses[i], was_low)
						 : GAP_LOADED;
	}
	return reason;
}

static bool lower_in_load(const struct space *space, const struct file_numbers *file,
			  const struct markers *markers, uint64_t bias)
{
	bool has_lowered = false;

	vec_each(semaphore, &markers->semaphores) {
		uint64_t own = bias + semaphore->address,
			 copy = address_of_copy(space, file, semaphore);
		uint16_t value;

		if (!semaphore->is_raised_by_kernel && is_loaded(space, file, markers, bias, own) &&
		    space_read(space, own, &value, sizeof value) && value >> 8 == RAISED)
			has_lowered |= space_write(space, own + 1, &(uint8_t){ 0 }, 1);
		// The kernel knows nothing of a copy, and so never lowers the count that went into
		// it.
		if (copy && is_loaded(space, file, markers, bias, copy) &&
		    space_read(space, copy, &value, sizeof value) && value)
			has_lowered |= space_write(space, copy, &(uint16_t){ 0 }, sizeof value);
	}
	return has_lowered;
}

// Our jumps go in any case, while another usdtprobe may still need the semaphores.
static bool clean_process(pid_t pid, const struct file_numbers *file, const struct markers *markers,
			  bool lowers)
{
	bias_list biases = { 0 };
	bool has_lowered = false;
	struct space space;

	// The memory of a process that has nothing to do with the file is not even opened.
	if (!(lowers || markers->jump_tag) || !process_may_map(pid, file))
		return false;
	if (!space_open(&space, pid))
		space_find_loads(&space, file, markers, &biases);
	vec_each(bias, &biases) {
		has_lowered |= jumps_remove(&space, markers, *bias);
		has_lowered |= lowers && lower_in_load(&space, file, markers, *bias);
	}
	vec_free(&biases);
	space_close(&space);
	return has_lowered;
}

void semaphores_lower_in(pid_t pid, const struct guardian *guardian,
			 const struct file_numbers *file, const struct markers *markers)
{
	if (guardian->pid)
		clean_process(pid, file, markers,
			      !is_locked_by_another(guardian->file_fd, LOCK_TRACING));
}

// A process that forks during a sweep has a child that only the next one finds.
static void clean_everywhere(const struct file_numbers *file, const struct markers *markers,
			     bool lowers)
{
	bool has_lowered = true;

	for (int sweep = 0; sweep < SWEEPS_MAX && has_lowered; sweep++) {
		pid_list pids = { 0 };

		has_lowered = false;
		procfs_processes(&pids);
		vec_each(pid, &pids)
			has_lowered |= clean_process(*pid, file, markers, lowers);
		vec_free(&pids);
	}
}

static _Noreturn void guard(int pipe_fd, int file_fd, const struct file_numbers *file,
			    const struct markers *markers)
{
	char byte;

	pipe_fd = fcntl(pipe_fd, F_DUPFD, STDERR_FILENO);
	dup2(file_fd, STDOUT_FILENO);
	dup2(pipe_fd, STDIN_FILENO);
	close_range(STDERR_FILENO, ~0U, 0);
	TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1));
	set_lock(STDOUT_FILENO, LOCK_CLEARING, F_RDLCK);
	set_lock(STDOUT_FILENO, LOCK_TRACING, F_UNLCK);
	clean_everywhere(file, markers, !is_locked_by_another(STDOUT_FILENO, LOCK_TRACING));
	set_lock(STDOUT_FILENO, LOCK_CLEARING, F_UNLCK);
	_exit(EXIT_SUCCESS);
}

int guardian_start(struct guardian *guardian, int fd, const struct file_numbers *file,
		   const struct markers *markers)
{
	int ends[2], file_fd = reopen_regular_file(fd);
	pid_t pid;

	if (file_fd < 0)
		return file_fd;
	if (pipe2(ends, O_CLOEXEC)) {
		int error = -errno;

		close(file_fd);
		return error;
	}
	set_lock(file_fd, LOCK_TRACING, F_RDLCK);
	// One that left just before we came would clear what we raise.
	for (int round = 0; round < WAIT_ROUNDS_MAX && is_locked_by_another(file_fd, LOCK_CLEARING);
	     round++)
		usleep(WAIT_US);
	if (!(pid = worker_fork("usdt-guardian")))
		guard(ends[0], file_fd, file, markers);
	close(ends[0]);
	*guardian = (struct guardian){ pid, ends[1], file_fd };
	if (pid > 0)
		return 0;
	guardian_finish(guardian);
	return pid;
}

void guardian_finish(struct guardian *guardian)
{
	if (!guardian->pid)
		return;
	// A child that we have just forked may still hold the pipe, so closing it is not enough.
	if (write(guardian->pipe_fd, "", 1) == 1 && guardian->pid > 0)
		TEMP_FAILURE_RETRY(waitpid(guardian->pid, NULL, 0));
	close(guardian->pipe_fd);
	close(guardian->file_fd);
	guardian->pid = 0;
}
