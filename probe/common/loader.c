#include "common/loader.h"

#include "common/memory.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

static int print_for_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, arguments);
}

struct bpf_object *loader_open(const char *start, const char *end)
{
	struct bpf_object *object;

	libbpf_set_print(getenv("USDTPROBE_DEBUG") ? print_for_debugging : NULL);
	object = bpf_object__open_mem(start, end - start, NULL);
	if (!object)
		diag_note("cannot open the built-in BPF object: %m; rebuild the program");
	return object;
}

int loader_load(struct bpf_object *object, const void *settings, size_t size,
		const char *capabilities)
{
	struct bpf_map *constants = bpf_object__find_map_by_name(object, ".rodata.settings");
	int error = settings ? bpf_map__set_initial_value(constants, settings, size) : 0;

	return loader_explain(error ?: bpf_object__load(object), capabilities);
}

int loader_explain(int result, const char *capabilities)
{
	if (result >= 0)
		return 0;
	errno = -result;
	if (errno == EPERM)
		return diag_errno("not permitted to load BPF; run with sudo, or with %s",
				  capabilities);
	if (errno == ENOMEM)
		return diag_errno(
			"too little memory for the BPF maps; raise the memory limit, or ask for smaller tables and buffers");
	if (errno == EMFILE)
		return diag_errno("cannot load BPF: %m; raise 'ulimit -Hn'");
	return diag_errno(
		"the kernel refused the BPF program: %m; it needs Linux 6.1 or later and %s"
		" (USDTPROBE_DEBUG=1 shows the details)",
		capabilities);
}

void *loader_share(struct bpf_object *object, const char *map_name)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, map_name);
	size_t size = (size_t)roundup(bpf_map__value_size(map), 8) * bpf_map__max_entries(map);
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (memory != MAP_FAILED)
		return memory;
	diag_note("cannot map the BPF array %s: %m", map_name);
	return NULL;
}
