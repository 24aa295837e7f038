// libbpf would copy and index all of the kernel's types, and CO-RE search them for each member:
// that alone takes a third of a short run. This walks them once, in place.
#include "engine/offsets.h"

#include "common/procfs.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct types {
	const char *names;
	VEC(const struct btf_type *) by_id, structs;
	const struct btf_type *entered;
	bool has_failed;
};

// What follows a type's own 12 bytes, by Documentation/bpf/btf.rst.
static size_t trailer_size(const struct btf_type *type)
{
	static const struct {
		__u8 fixed, each;
	} sizes[32] = {
		[BTF_KIND_INT] = { 4, 0 },	[BTF_KIND_ARRAY] = { 12, 0 },
		[BTF_KIND_STRUCT] = { 0, 12 },	[BTF_KIND_UNION] = { 0, 12 },
		[BTF_KIND_ENUM] = { 0, 8 },	[BTF_KIND_FUNC_PROTO] = { 0, 8 },
		[BTF_KIND_VAR] = { 4, 0 },	[BTF_KIND_DATASEC] = { 0, 12 },
		[BTF_KIND_DECL_TAG] = { 4, 0 }, [BTF_KIND_ENUM64] = { 0, 12 },
	};
	int kind = btf_kind(type) % LENGTH(sizes);

	return sizes[kind].fixed + sizes[kind].each * (size_t)btf_vlen(type);
}

static void index_types(struct types *types, const struct btf_header *header)
{
	const char *at = (const char *)header + header->hdr_len + header->type_off,
		   *end = at + header->type_len;

	types->names = (const char *)header + header->hdr_len + header->str_off;
	types->by_id.items =
		xreallocarray(NULL, header->type_len / sizeof(struct btf_type) + 1, sizeof(void *));
	types->by_id.items[types->by_id.count++] = NULL;
	while (at < end) {
		const struct btf_type *type = (const void *)at;

		// A kind that is newer than this file has an unknown size.
		if (btf_kind(type) > BTF_KIND_ENUM64)
			break;
		types->by_id.items[types->by_id.count++] = type;
		if (btf_is_struct(type))
			vec_push(&types->structs, type);
		at += sizeof *type + trailer_size(type);
	}
}

// Looks inside unnamed members too; -1 if there is none.
static long member_offset(const struct types *types, const struct btf_type *type, const char *name)
{
	for (int i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		const char *own_name = types->names + member->name_off;
		long inner = -(strcmp(own_name, name) != 0);

		if (!*own_name && member->type < types->by_id.count)
			inner = member_offset(types, types->by_id.items[member->type], name);
		if (inner >= 0)
			return btf_member_bit_offset(type, i) / 8 + inner;
	}
	return -1;
}

static void enter(struct types *types, const char *name)
{
	types->entered = NULL;
	for (size_t i = 0; i < types->structs.count && !types->entered; i++) {
		const char *own_name = types->names + types->structs.items[i]->name_off;

		if (*own_name == *name && strcmp(own_name, name) == 0)
			types->entered = types->structs.items[i];
	}
}

static __u32 member(struct types *types, const char *name)
{
	long offset = member_offset(types, types->entered, name);

	if (offset < 0 && !types->has_failed)
		diag_note(
			"this kernel's BTF has no member '%s' where we expect it; please report that",
			name);
	types->has_failed |= offset < 0;
	return offset;
}

static void find_offsets(struct types *types, struct kernel_offsets *offsets)
{
	enter(types, "task_struct");
	offsets->task_comm = member(types, "comm");
	offsets->task_tid = member(types, "pid");
	offsets->task_tgid = member(types, "tgid");
	offsets->task_leader = member(types, "group_leader");
	offsets->task_pid = member(types, "thread_pid");
	offsets->task_ptrace = member(types, "ptrace");
	offsets->task_files = member(types, "files");
	offsets->task_mm = member(types, "mm");
	offsets->task_signal = member(types, "signal");
#ifdef __x86_64__
	offsets->task_fs_base = offsets->task_tls = member(types, "thread");
	enter(types, "thread_struct");
	offsets->task_fs_base += member(types, "fsbase");
	offsets->task_tls += member(types, "tls_array");
#endif
	enter(types, "signal_struct");
	offsets->signal_live = member(types, "live");
	offsets->signal_flags = member(types, "flags");
	offsets->signal_exec_task = member(types, "group_exec_task");
	enter(types, "pid");
	offsets->pid_level = member(types, "level");
	offsets->pid_numbers = member(types, "numbers");
	enter(types, "upid");
	offsets->upid_namespace = member(types, "ns");
	offsets->upid_size = types->entered ? types->entered->size : 0;
	enter(types, "pid_namespace");
	offsets->namespace_inode = member(types, "ns");
	enter(types, "ns_common");
	offsets->namespace_inode += member(types, "inum");
	enter(types, "mm_struct");
	offsets->mm_tree_root = member(types, "mm_mt");
	enter(types, "maple_tree");
	offsets->mm_tree_root += member(types, "ma_root");
	enter(types, "vm_area_struct");
	offsets->vma_end = member(types, "vm_end");
	offsets->vma_start = member(types, "vm_start");
	offsets->vma_file = member(types, "vm_file");
	offsets->vma_flags = member(types, "vm_flags");
	offsets->vma_page_offset = member(types, "vm_pgoff");
	enter(types, "files_struct");
	offsets->files_table = member(types, "fdt");
	enter(types, "fdtable");
	offsets->table_files = member(types, "fd");
	enter(types, "linux_binprm");
	offsets->program_file = member(types, "file");
	enter(types, "file");
	offsets->file_inode = member(types, "f_inode");
	enter(types, "inode");
	offsets->inode_number = member(types, "i_ino");
	offsets->inode_mode = member(types, "i_mode");
	offsets->inode_super_block = member(types, "i_sb");
	enter(types, "super_block");
	offsets->super_block_magic = member(types, "s_magic");
	// A cgroup begins with its own cgroup_subsys_state, so that one's parent is a cgroup too.
	enter(types, "cgroup_subsys_state");
	offsets->cgroup_parent = member(types, "parent");
	enter(types, "cgroup");
	offsets->cgroup_node = member(types, "kn");
	enter(types, "kernfs_node");
	offsets->node_id = member(types, "id");
}

int offsets_read(struct kernel_offsets *offsets)
{
	AUTO_CLOSE int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	struct types types = { 0 };
	struct stat status;
	void *mapped, *copy = NULL;

	// It can be mapped from Linux 6.16 on.
	if (fd < 0 || fstat(fd, &status) ||
	    ((mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)) == MAP_FAILED &&
	     !(copy = read_file_at(AT_FDCWD, KERNEL_BTF, NULL))))
		return diag_fail("cannot read " KERNEL_BTF
				 ": %m; mount /sys, and use a kernel with CONFIG_DEBUG_INFO_BTF");
	index_types(&types, copy ?: mapped);
	find_offsets(&types, offsets);
	vec_free(&types.by_id);
	vec_free(&types.structs);
	if (!copy)
		munmap(mapped, status.st_size);
	free(copy);
	return -types.has_failed;
}
