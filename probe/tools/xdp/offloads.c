#include "tools/xdp/offloads.h"

#include "common/memory.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { LRO, GRO_HW, OFFLOAD_COUNT };
enum { FEATURE_WORDS_MAX = 16, NESTING_MAX = 8 }; // the latter is the kernel's MAX_NEST_DEV

static const char *const names[OFFLOAD_COUNT] = { "rx-lro", "rx-gro-hw" };

// The bit numbers of the offloads among a device's features, which differ between kernels.
static struct {
	uint32_t words, bits[OFFLOAD_COUNT];
} layout;

// A bit for each of the offloads. One can be requested and yet off, because of another feature.
struct offload_state {
	unsigned requested, active;
};

struct saved_device {
	int socket;
	int ifindex; // a device can be renamed, but keeps its index
	struct offload_state before;
};

static int ethtool(int socket, int ifindex, void *command)
{
	struct ifreq request = { .ifr_ifindex = ifindex };

	if (ioctl(socket, SIOCGIFNAME, &request))
		return -errno;
	request.ifr_data = command;
	return ioctl(socket, SIOCETHTOOL, &request) < 0 ? -errno : 0;
}

static int find_layout(int socket, int ifindex)
{
	union {
		struct ethtool_gstrings list;
		char room[sizeof(struct ethtool_gstrings) +
			  sizeof(char[FEATURE_WORDS_MAX][32][ETH_GSTRING_LEN])];
	} strings = { .list = { .cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_FEATURES } };
	const char *name = (const char *)strings.list.data;
	int error = ethtool(socket, ifindex, &strings);

	if (error)
		return error;
	layout.words = howmany(strings.list.len, 32);
	for (uint32_t bit = 0; bit < strings.list.len; bit++, name += ETH_GSTRING_LEN)
		for (int i = 0; i < OFFLOAD_COUNT; i++)
			if (strncmp(name, names[i], ETH_GSTRING_LEN) == 0)
				layout.bits[i] = bit;
	return 0;
}

static int read_state(int socket, int ifindex, struct offload_state *state)
{
	union {
		struct ethtool_gfeatures get;
		char room[sizeof(struct ethtool_gfeatures) +
			  FEATURE_WORDS_MAX * sizeof(struct ethtool_get_features_block)];
	} command = { .get = { .cmd = ETHTOOL_GFEATURES, .size = layout.words } };
	int error = ethtool(socket, ifindex, &command);

	*state = (struct offload_state){ 0 };
	if (error)
		return error;
	for (int i = 0; i < OFFLOAD_COUNT; i++) {
		const struct ethtool_get_features_block *word =
			command.get.features + layout.bits[i] / 32;

		state->requested |= (word->requested >> layout.bits[i] % 32 & 1) << i;
		state->active |= (word->active >> layout.bits[i] % 32 & 1) << i;
	}
	return 0;
}

// Requesting a feature that is already requested is useful too, because it makes the kernel
// recompute which features are active.
static void request_again(const struct saved_device *device, unsigned offloads)
{
	union {
		char room[sizeof(struct ethtool_sfeatures) +
			  FEATURE_WORDS_MAX * sizeof(struct ethtool_set_features_block)];
		struct ethtool_sfeatures set;
	} command = { { 0 } };

	command.set.cmd = ETHTOOL_SFEATURES;
	command.set.size = layout.words;
	for (int i = 0; i < OFFLOAD_COUNT; i++) {
		struct ethtool_set_features_block *word =
			command.set.features + layout.bits[i] / 32;

		word->valid |= (offloads >> i & 1) << layout.bits[i] % 32;
		word->requested = word->valid;
	}
	ethtool(device->socket, device->ifindex, &command);
}

// Returns a bit for each offload that was on and is off now. A device that has gone has none.
static unsigned turned_off(const struct saved_device *device)
{
	struct offload_state now;

	if (!device->before.requested || read_state(device->socket, device->ifindex, &now))
		return 0;
	return (device->before.requested & ~now.requested) | (device->before.active & ~now.active);
}

static int report_still_off(const struct saved_device *device)
{
	struct ifreq request = { .ifr_ifindex = device->ifindex };
	unsigned off = turned_off(device);

	if (!off || ioctl(device->socket, SIOCGIFNAME, &request))
		return 0;
	return diag_error(
		EOPNOTSUPP,
		"XDP turned an offload of %s off, and the kernel keeps it off; try 'ethtool -K %s %s on'",
		request.ifr_name, request.ifr_name, names[__builtin_ctz(off)]);
}

// The kernel turns LRO on for a device only once all its upper devices have it. Each round
// therefore restores one more layer of stacked devices.
static int turn_on(const struct offloads *offloads)
{
	int error = 0;

	for (int round = 0; round <= NESTING_MAX; round++)
		for (size_t i = 0; i < offloads->count; i++) {
			unsigned off = turned_off(&offloads->devices[i]);

			if (off)
				request_again(&offloads->devices[i], off);
		}
	for (size_t i = 0; i < offloads->count; i++)
		error = report_still_off(&offloads->devices[i]) ?: error;
	return error;
}

// A pidfd becomes readable only after the process's descriptors, and so its XDP link, are closed.
static _Noreturn void restore_after_exit(const struct offloads *offloads, int pidfd)
{
	struct pollfd ended = { .fd = pidfd, .events = POLLIN };

	prctl(PR_SET_NAME, "xdp-offloads"); // so that 'killall -9 xdpprobe' spares it
	while (poll(&ended, 1, -1) < 0 && errno == EINTR)
		;
	turn_on(offloads);
	_exit(0);
}

static int start_watchdog(struct offloads *offloads)
{
	AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, getpid(), 0);
	sigset_t all, usual;
	pid_t child;
	int error;

	if (pidfd < 0)
		return -errno;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &usual);
	child = fork();
	error = child < 0 ? -errno : 0;
	if (child == 0)
		restore_after_exit(offloads, pidfd);
	sigprocmask(SIG_SETMASK, &usual, NULL);
	if (error)
		return error;
	offloads->watchdog = child;
	// In a process group of its own, it survives a SIGKILL for our whole job.
	return setpgid(child, child) ? -errno : 0;
}

static void stop_watchdog(struct offloads *offloads)
{
	if (!offloads->watchdog)
		return;
	kill(offloads->watchdog, SIGKILL);
	while (waitpid(offloads->watchdog, NULL, 0) < 0 && errno == EINTR)
		;
	offloads->watchdog = 0;
}

// Only sysfs lists a device's lower devices, and the mounted sysfs may belong to another namespace.
// So every device is saved here, and offloads_keep_changed later picks those that XDP changed.
static int save_devices(struct offloads *offloads)
{
	VEC(struct saved_device) saved = { 0 };
	void *shared = NULL;
	int error;

	for (size_t i = 0; i < offloads->netns_count; i++) {
		const struct netns *netns = &offloads->namespaces[i];

		for (const struct if_nameindex *each = netns->devices; each->if_index; each++) {
			struct saved_device device = { .socket = netns->socket,
						       .ifindex = (int)each->if_index };

			read_state(device.socket, device.ifindex, &device.before);
			device.before.active &= device.before.requested;
			if (device.before.requested)
				vec_push(&saved, device);
		}
	}
	if (saved.count)
		shared = mmap(NULL, saved.count * sizeof *saved.items, PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	error = shared == MAP_FAILED ? -errno : 0;
	if (shared && !error) {
		offloads->devices = memcpy(shared, saved.items, saved.count * sizeof *saved.items);
		offloads->count = saved.count;
	}
	vec_free(&saved);
	return error;
}

static int refuse(const struct device *device, int error)
{
	return diag_error(
		-error,
		"cannot prepare to restore the offloads of %s after XDP: %s. Nothing was changed",
		device->name, strerror(-error));
}

// The lower device of a macvlan or ipvlan may be in another network namespace.
static int open_lower_netns(struct offloads *offloads, const struct device *device)
{
	int id = netns_id_of_link(device->ifindex), error;

	if (id < 0)
		return id == -ENOENT ? 0 : refuse(device, id);
	error = netns_open(&offloads->namespaces[1], id);
	if (error)
		return diag_error(
			-error,
			"generic XDP on %s would turn LRO off for good on the device under it, whose network namespace is out of reach;"
			" run from the host with 'nsenter --net' as root, or on that device. Nothing was changed",
			device->name);
	offloads->netns_count++;
	return 0;
}

int offloads_save(struct offloads *offloads, const struct device *device, bool is_generic)
{
	struct netns *own = offloads->namespaces;
	struct offload_state state;
	int error = netns_open_own(own);

	if (error)
		return refuse(device, error);
	offloads->netns_count = 1;
	error = find_layout(own->socket, device->ifindex)
			?: read_state(own->socket, device->ifindex, &state);
	if (error)
		return refuse(device, error);
	// A macvlan or ipvlan shows LRO exactly when its lower device has it on.
	if (is_generic && state.active & 1 << LRO && (error = open_lower_netns(offloads, device)))
		return error;
	error = save_devices(offloads);
	if (!error && offloads->count)
		error = start_watchdog(offloads);
	return error ? refuse(device, error) : 0;
}

void offloads_keep_changed(struct offloads *offloads)
{
	bool has_changes = false;

	for (size_t i = 0; i < offloads->count; i++) {
		struct saved_device *device = &offloads->devices[i];
		unsigned off = turned_off(device);

		device->before.requested &= off;
		device->before.active &= off;
		has_changes |= off != 0;
	}
	if (!has_changes)
		stop_watchdog(offloads);
}

int offloads_restore(struct offloads *offloads)
{
	int error = turn_on(offloads);

	stop_watchdog(offloads);
	if (offloads->devices)
		munmap(offloads->devices, offloads->count * sizeof *offloads->devices);
	for (size_t i = 0; i < offloads->netns_count; i++)
		netns_close(&offloads->namespaces[i]);
	*offloads = (struct offloads){ 0 };
	return error;
}
