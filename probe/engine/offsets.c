// CO-RE would search all of the kernel's types for each of these, and double our start-up time.
#include "engine/offsets.h"

#include "common/memory.h"

#include <bpf/btf.h>
#include <string.h>

// Looks inside unnamed members too; -1 if there is none.
static long member_offset(const struct btf *btf, const struct btf_type *type, const char *name)
{
	for (int i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		const char *own_name = btf__name_by_offset(btf, member->name_off);
		long inner =
			*own_name ? -(strcmp(own_name, name) != 0)
				  : member_offset(btf,
						  btf__type_by_id(btf, btf__resolve_type(
									       btf, member->type)),
						  name);

		if (inner >= 0)
			return btf_member_bit_offset(type, i) / 8 + inner;
	}
	return -1;
}

struct lookup {
	struct btf *btf;
	VEC(const struct btf_type *) structs; // one type in fifteen
	const struct btf_type *type;
	bool has_failed;
};

static void enter(struct lookup *lookup, const char *name)
{
	lookup->type = NULL;
	for (size_t i = 0; i < lookup->structs.count && !lookup->type; i++)
		if (strcmp(btf__name_by_offset(lookup->btf, lookup->structs.items[i]->name_off),
			   name) == 0)
			lookup->type = lookup->structs.items[i];
}

static __u32 member(struct lookup *lookup, const char *name)
{
	long offset = member_offset(lookup->btf, lookup->type, name);

	if (offset < 0 && !lookup->has_failed)
		diag_note(
			"this kernel's BTF has no member '%s' where we expect it; please report that",
			name);
	lookup->has_failed |= offset < 0;
	return offset;
}

int offsets_read(struct kernel_offsets *offsets)
{
	struct lookup lookup = { .btf = btf__parse_raw("/sys/kernel/btf/vmlinux") };

	if (!lookup.btf)
		return diag_fail(
			"cannot read /sys/kernel/btf/vmlinux: %m; mount /sys, and use a kernel with CONFIG_DEBUG_INFO_BTF");
	for (__u32 id = 1; (lookup.type = btf__type_by_id(lookup.btf, id)); id++)
		if (btf_is_struct(lookup.type))
			vec_push(&lookup.structs, lookup.type);
	enter(&lookup, "task_struct");
	offsets->task_comm = member(&lookup, "comm");
	offsets->task_tid = member(&lookup, "pid");
	offsets->task_tgid = member(&lookup, "tgid");
	offsets->task_leader = member(&lookup, "group_leader");
	offsets->task_pid = member(&lookup, "thread_pid");
	offsets->task_ptrace = member(&lookup, "ptrace");
	offsets->task_blocked = member(&lookup, "blocked");
#ifdef __x86_64__
	offsets->task_fs_base = offsets->task_tls = member(&lookup, "thread");
	enter(&lookup, "thread_struct");
	offsets->task_fs_base += member(&lookup, "fsbase");
	offsets->task_tls += member(&lookup, "tls_array");
#endif
	enter(&lookup, "pid");
	offsets->pid_level = member(&lookup, "level");
	offsets->pid_numbers = member(&lookup, "numbers");
	enter(&lookup, "upid");
	offsets->upid_namespace = member(&lookup, "ns");
	offsets->upid_size = lookup.type ? lookup.type->size : 0;
	enter(&lookup, "pid_namespace");
	offsets->namespace_inode = member(&lookup, "ns");
	enter(&lookup, "ns_common");
	offsets->namespace_inode += member(&lookup, "inum");
	enter(&lookup, "vm_area_struct");
	offsets->vma_start = member(&lookup, "vm_start");
	offsets->vma_file = member(&lookup, "vm_file");
	offsets->vma_flags = member(&lookup, "vm_flags");
	offsets->vma_page_offset = member(&lookup, "vm_pgoff");
	vec_free(&lookup.structs);
	btf__free(lookup.btf);
	return -lookup.has_failed;
}
