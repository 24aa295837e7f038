#include "tools/xdp/hook.h"

#include "common/clock.h"
#include "common/embed.h"
#include "common/loader.h"
#include "common/stop.h"
#include "tools/xdp/translate.h"

#include <errno.h>
#include <linux/if_link.h>
#include <poll.h>

EMBED_FILE(xdp_own, BUILD_DIR "/bpf/tools/xdp/own.bpf.o");
EMBED_FILE(xdp_watch, BUILD_DIR "/bpf/tools/xdp/watch.bpf.o");

enum { GUARD_PERIOD_MS = 250, SETTLE_TRIES = 2000 };

static int insert_filter(struct bpf_program *program, const struct filter *filter)
{
	insn_list code = { 0 };
	int error;

	for (size_t i = 0; i < bpf_program__insn_cnt(program); i++)
		vec_push(&code, bpf_program__insns(program)[i]);
	error = translate_into(&code, filter);
	if (!error && bpf_program__set_insns(program, code.items, code.count))
		error = diag_errno("cannot add the filter to the BPF program: %m");
	vec_free(&code);
	return error;
}

static int refuse_watching(const struct hook *hook)
{
	return diag_errno("%s has XDP program %u (%s), and the kernel refuses to watch it through"
			  " fentry and fexit: %m. Nothing was changed; remove that program,"
			  " or use tcpdump for the packets that it passes",
			  hook->device.name, hook->device.program_id, hook->watched_function);
}

// loader_load would advise more capabilities, which cannot help: opening the watched program has
// already needed CAP_SYS_ADMIN.
static int load_watchers(struct hook *hook)
{
	struct bpf_map *constants = bpf_object__find_map_by_name(hook->object, ".rodata.settings");

	if (bpf_map__set_initial_value(constants, &hook->settings, sizeof hook->settings) ||
	    bpf_object__load(hook->object))
		return refuse_watching(hook);
	return 0;
}

static int load(struct hook *hook, const struct filter *filter, size_t ring_size)
{
	const char *watched = hook->watched_function;
	struct bpf_object *object = watched ? loader_open(xdp_watch_start, xdp_watch_end)
					    : loader_open(xdp_own_start, xdp_own_end);
	struct bpf_program *program;
	int error;

	hook->object = object;
	if (!object)
		return -errno;
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "stages"), hook->cpu_count);
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "ring"), ring_size);
	bpf_object__for_each_program(program, object) {
		error = insert_filter(program, filter);
		if (error)
			return error;
		if (watched && bpf_program__set_attach_target(program, hook->watched_fd, watched))
			return refuse_watching(hook);
	}
	error = watched ? load_watchers(hook)
			: loader_load(object, &hook->settings, sizeof hook->settings,
				      "CAP_BPF and CAP_NET_ADMIN");
	if (error)
		return error;
	hook->control = loader_share(object, "control_words");
	if (!hook->control)
		return -errno;
	hook->control->stopped = true;
	return 0;
}

static int program_fd(const struct hook *hook, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(hook->object, name));
}

static int attach_watchers(struct hook *hook)
{
	static const char *const programs[] = { "xdpprobe_enter", "xdpprobe_exit" };

	for (size_t i = 0; i < LENGTH(programs); i++) {
		hook->links[i] = bpf_raw_tracepoint_open(NULL, program_fd(hook, programs[i]));
		if (hook->links[i] < 0)
			return refuse_watching(hook);
	}
	return 0;
}

// A BPF link never replaces another program, and the kernel detaches it however our process ends.
// If the kernel refuses the link, hook->links[0] holds the negative errno and this still returns 0,
// because the caller may go on to try another mode.
static int link_to_device(struct hook *hook, enum attach_mode mode)
{
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .flags = mode == MODE_NATIVE ? XDP_FLAGS_DRV_MODE : XDP_FLAGS_SKB_MODE);
	int error = offloads_save(&hook->offloads, &hook->device, mode == MODE_GENERIC);

	if (error)
		return error;
	hook->mode = mode;
	hook->links[0] = bpf_link_create(program_fd(hook, "xdpprobe"), hook->device.ifindex,
					 BPF_XDP, &options);
	offloads_keep_changed(&hook->offloads);
	return hook->links[0] < 0 ? offloads_restore(&hook->offloads) : 0;
}

static int attach_own(struct hook *hook, enum attach_mode mode)
{
	const char *name = hook->device.name;
	int error = link_to_device(hook, mode == MODE_ANY ? MODE_NATIVE : mode);

	if (!error && hook->links[0] < 0 && mode == MODE_ANY)
		error = link_to_device(hook, MODE_GENERIC);
	if (error || hook->links[0] >= 0)
		return error;
	error = hook->links[0];
	if (error == -EBUSY || error == -EEXIST)
		return diag_error(
			-error,
			"another XDP program has taken %s, or the bond that it is part of;"
			" run again on the device that has the program",
			name);
	return diag_error(-error, "cannot attach XDP to %s: %s; %s", name, strerror(-error),
			  mode == MODE_NATIVE ? "try --mode generic"
					      : "check the device with 'ip link'");
}

int hook_open(struct hook *hook, const struct device *device, const struct filter *filter,
	      struct xdp_settings settings, size_t ring_size, enum attach_mode mode)
{
	settings.ifindex = device->ifindex;
	settings.netns_cookie = device->netns_cookie;
	settings.filtering = filter->count > 0;
	settings.filter_reach = filter_reach(filter);
	*hook = (struct hook){ .device = *device,
			       .settings = settings,
			       .cpu_count = libbpf_num_possible_cpus(),
			       .watched_fd = -1,
			       .links = { -1, -1 } };
	if (hook->cpu_count < 0)
		return diag_error(-hook->cpu_count, "cannot count the CPUs: %s; mount /sys",
				  strerror(-hook->cpu_count));
	hook->cpu_tallies = xcalloc(hook->cpu_count, sizeof *hook->cpu_tallies);
	if (!device->program_id)
		return load(hook, filter, ring_size) ?: attach_own(hook, mode);
	if (settings.action != XDP_PASS)
		return diag_error(
			EBUSY,
			"%s has XDP program %u, which gives the verdicts; leave out --action"
			" to watch it. Nothing was changed",
			device->name, device->program_id);
	hook->watched_fd = device_open_program(device, &hook->watched_function);
	if (hook->watched_fd < 0)
		return hook->watched_fd;
	return load(hook, filter, ring_size) ?: attach_watchers(hook);
}

int hook_map_fd(const struct hook *hook, const char *name)
{
	return bpf_object__find_map_fd_by_name(hook->object, name);
}

static bool is_still_attached(const struct hook *hook)
{
	struct bpf_link_info link = { 0 };
	uint32_t size = sizeof link;
	int64_t program;

	if (!device_exists(&hook->device))
		return false;
	if (!hook->watched_function)
		return bpf_obj_get_info_by_fd(hook->links[0], &link, &size) || link.xdp.ifindex;
	program = device_program(&hook->device);
	return program < 0 || program == hook->device.program_id;
}

// The kernel sends no notification when an XDP link is detached, so this thread polls. The packet
// reader cannot do that itself: the query waits for the rtnl lock, and packets would be lost.
static void *guard(void *context)
{
	struct hook *hook = context;
	struct pollfd stop = { .fd = stop_fd(), .events = POLLIN };

	while (!hook->was_detached && !stop_requested()) {
		poll(&stop, 1, GUARD_PERIOD_MS);
		hook->was_detached = !is_still_attached(hook);
	}
	stop_request();
	return NULL;
}

static void start_guard(struct hook *hook)
{
	sigset_t all, usual;
	int cause;

	// Signals must go to the main thread, so that they interrupt a write that blocks there.
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &usual);
	cause = pthread_create(&hook->guard, NULL, guard, hook);
	hook->has_guard = cause == 0;
	if (!hook->has_guard)
		diag_note("cannot start a thread: %s; if %s goes away, it will not be noticed",
			  strerror(cause), hook->device.name);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
}

void hook_start(struct hook *hook, uint64_t duration_ns)
{
	const char *state = hook->device.up ? "" : "; the device is down";

	hook->control->stopped = false;
	stop_share_flag(&hook->control->stopped);
	if (duration_ns)
		stop_after(duration_ns);
	start_guard(hook);
	if (hook->watched_function)
		diag_note("listening on %s, watching its XDP program %u (%s)%s", hook->device.name,
			  hook->device.program_id, hook->watched_function, state);
	else
		diag_note("listening on %s, %s XDP%s", hook->device.name,
			  hook->mode == MODE_NATIVE ? "native" : "generic", state);
}

struct xdp_tally hook_tally(struct hook *hook)
{
	struct xdp_tally sum = { 0 };
	uint32_t first = 0;

	if (hook->settings.job == XDP_JOB_COUNT_SHARED) {
		bpf_map_lookup_elem(hook_map_fd(hook, "shared_tally"), &first, &sum);
		return sum;
	}
	bpf_map_lookup_elem(hook_map_fd(hook, "cpu_tally"), &first, hook->cpu_tallies);
	for (const struct xdp_tally *cpu = hook->cpu_tallies;
	     cpu < hook->cpu_tallies + hook->cpu_count; cpu++) {
		sum.packets += cpu->packets;
		sum.filtered += cpu->filtered;
		sum.lost += cpu->lost;
		sum.undecided += cpu->undecided;
		for (int action = 0; action < XDP_ACTIONS; action++) {
			sum.actions[action].packets += cpu->actions[action].packets;
			sum.actions[action].bytes += cpu->actions[action].bytes;
		}
	}
	return sum;
}

static uint64_t accounted_for(const struct xdp_tally *tally, uint64_t collected)
{
	uint64_t sum = collected + tally->filtered + tally->lost;

	for (int action = 0; action < XDP_ACTIONS; action++)
		sum += tally->actions[action].packets;
	return sum;
}

struct xdp_tally hook_settle(struct hook *hook, uint64_t (*collect)(void *context), void *context)
{
	struct xdp_tally tally;
	uint64_t accounted;

	stop_request();
	for (int tries = 1;; tries++) {
		uint64_t collected = collect ? collect(context) : 0;

		tally = hook_tally(hook);
		accounted = accounted_for(&tally, collected);
		if (accounted == tally.packets || tries == SETTLE_TRIES)
			break;
		poll(NULL, 0, 1);
	}
	tally.packets = MAX(tally.packets, accounted);
	tally.lost += tally.packets - accounted;
	if (tally.undecided)
		diag_note("lost %llu to the filter, which could not follow a frame past its first"
			  " buffer or its 16th extension header; filter on earlier bytes",
			  tally.undecided);
	return tally;
}

int hook_close(struct hook *hook)
{
	const char *name = hook->device.name;
	int error;

	if (hook->has_guard) {
		stop_request();
		pthread_join(hook->guard, NULL);
	}
	stop_share_flag(NULL);
	for (size_t i = 0; i < LENGTH(hook->links); i++)
		close_pointee(&hook->links[i]);
	error = offloads_restore(&hook->offloads);
	close_pointee(&hook->watched_fd);
	bpf_object__close(hook->object);
	free(hook->watched_function);
	free(hook->cpu_tallies);
	if (!hook->was_detached)
		return error;
	if (!device_exists(&hook->device))
		return diag_error(ENODEV,
				  "%s has vanished: it was deleted or left this network namespace;"
				  " what came before is in the output",
				  name);
	return diag_error(
		ENOLINK, "the XDP program on %s was removed or replaced; run again to go on", name);
}
