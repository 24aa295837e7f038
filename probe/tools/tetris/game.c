#include "tools/tetris/game.h"

#include "common/clock.h"
#include "common/embed.h"
#include "common/loader.h"
#include "elf/usdt.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>

// Keeps the marker's argument in a register, however this file is compiled.
#define STAP_SDT_ARG_CONSTRAINT r
#include <sys/sdt.h>

EMBED_FILE(tetris, BUILD_DIR "/bpf/tools/tetris/tetris.bpf.o");

#define OWN_FILE "/proc/self/exe"
enum { TICK_MS = 10 };

void game_send_key(enum tetris_key key)
{
	DTRACE_PROBE1(bpftetris, key, key);
}

static int fail_to(const char *action, int error)
{
	if (error == -EPERM || error == -EACCES)
		return diag_error(-error,
				  "not permitted to %s; run with sudo, or with CAP_SYS_ADMIN",
				  action);
	return diag_error(-error, "cannot %s: %s; the kernel needs perf events and uprobes", action,
			  strerror(-error));
}

// A compiler may copy the marker to several sites, each with a register of its own.
static int arm_sites(struct kernel_game *game, int program, struct usdt_file *file, int fd)
{
	VEC(struct uprobe_site) uprobes = { 0 };
	int error;

	for (struct usdt_site *site = file->sites; site < file->sites + file->site_count; site++) {
		struct operand operands[USDT_OPERANDS_MAX];

		if (strcmp(site->provider, "bpftetris") != 0 || strcmp(site->name, "key") != 0)
			continue;
		usdt_site_operands(file, site, operands);
		vec_push(&uprobes, (struct uprobe_site){ .offset = site->offset,
							 .cookie = operands[0].base.number });
	}
	if (!uprobes.count)
		error = diag_error(ENOENT,
				   "this program's .note.stapsdt section was removed; rebuild it");
	else if ((error = uprobe_attach(program, fd, getpid(), uprobes.items, uprobes.count,
					&game->links)))
		error = fail_to("attach to the key marker", error);
	vec_free(&uprobes);
	return error;
}

static int attach_keys(struct kernel_game *game, int program)
{
	AUTO_CLOSE int fd = open(OWN_FILE, O_RDONLY | O_CLOEXEC);
	struct diag_message why;
	struct usdt_file file;
	int error;

	if (fd < 0)
		return diag_errno("cannot open " OWN_FILE ": %m; is /proc mounted?");
	error = diag_captured(&why, usdt_file_read(&file, fd, OWN_FILE, -1));
	if (error)
		return diag_error(-error, "cannot read this program's own marker: %s", why.text);
	error = arm_sites(game, program, &file, fd);
	usdt_file_free(&file);
	return error;
}

// The event is bound to a CPU, whose clock runs even while it is idle. An event bound to this
// process would stop whenever we wait for a key.
static int attach_clock(struct kernel_game *game, int program)
{
	struct perf_event_attr attributes = { .size = sizeof attributes,
					      .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .sample_period = TICK_MS * NS_PER_MS };
	AUTO_CLOSE int event = (int)syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(),
					    -1, PERF_FLAG_FD_CLOEXEC);
	int link = event < 0 ? -errno : bpf_link_create(program, event, BPF_PERF_EVENT, NULL);

	if (link < 0)
		return fail_to("start the cpu-clock perf event", link);
	vec_push(&game->links, link);
	return 0;
}

int game_open(struct kernel_game *game, const struct tetris_settings *settings)
{
	struct bpf_program *on_key, *on_tick;
	uint32_t *asleep;
	int error;

	*game = (struct kernel_game){ .object = loader_open(tetris_start, tetris_end) };
	if (!game->object)
		return -errno;
	on_key = bpf_object__find_program_by_name(game->object, "tetris_key");
	on_tick = bpf_object__find_program_by_name(game->object, "tetris_tick");
	uprobe_prepare(on_key);
	error = loader_load(game->object, settings, sizeof *settings, "CAP_BPF and CAP_PERFMON");
	if (error)
		return error;
	asleep = loader_share(game->object, "reader_asleep");
	if (!asleep)
		return -errno;
	game->frames = ring_open(bpf_object__find_map_fd_by_name(game->object, "frames"),
				 TETRIS_RING_SIZE, sizeof(struct tetris_frame), asleep);
	if (!game->frames)
		return -errno;
	return attach_keys(game, bpf_program__fd(on_key))
		       ?: attach_clock(game, bpf_program__fd(on_tick));
}

void game_close(struct kernel_game *game)
{
	uprobe_detach(&game->links);
	ring_close(game->frames);
	bpf_object__close(game->object);
}

static void keep_frame(void *frame, const void *record, size_t size)
{
	memcpy(frame, record, MIN(size, sizeof(struct tetris_frame)));
}

bool game_receive_frame(struct kernel_game *game, struct tetris_frame *frame)
{
	return ring_drain(game->frames, keep_frame, frame) > 0;
}
