// libbpf would copy and index all of the kernel's types, and CO-RE search them for each member:
// that alone takes a third of a short run. kernel_btf.c walks them once, in place.
#include "engine/offsets.h"

#include "common/procfs.h"
#include "engine/kernel_btf.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct lookup {
	struct kernel_btf btf;
	const char *struct_name;
	const struct btf_type *entered;
	bool has_failed;
};

static void enter(struct lookup *lookup, const char *name)
{
	lookup->struct_name = name;
	lookup->entered = kernel_btf_struct(&lookup->btf, name);
}

// The offset of a member of the struct that was entered last. Only the first failure is described.
static __u32 member(struct lookup *lookup, const char *name)
{
	long offset = kernel_btf_member_offset(&lookup->btf, lookup->entered, name);

	if (offset >= 0 || lookup->has_failed)
		return offset;
	lookup->has_failed = true;
	if (lookup->btf.unknown_kind)
		diag_note(
			"%s.%s is not among the types before one of kind %u, whose size is unknown",
			lookup->struct_name, name, lookup->btf.unknown_kind);
	else
		diag_note("it has no %s.%s", lookup->struct_name, name);
	return 0;
}

static __u32 optional_member(const struct lookup *lookup, const char *name)
{
	return MAX(kernel_btf_member_offset(&lookup->btf, lookup->entered, name), 0);
}

// Newer kernels keep these in a struct of their own.
static void find_rseq(struct lookup *lookup, struct kernel_offsets *offsets)
{
	__u32 rseq = optional_member(lookup, "rseq"),
	      signature = optional_member(lookup, "rseq_sig");

	if (rseq && !signature) {
		enter(lookup, "rseq_data");
		signature = optional_member(lookup, "sig");
		if (!signature || kernel_btf_member_offset(&lookup->btf, lookup->entered, "usrptr"))
			return;
		signature += rseq;
	}
	offsets->task_rseq = rseq;
	offsets->task_rseq_signature = signature;
}

static void find_permit_offsets(struct lookup *lookup, struct kernel_offsets *offsets)
{
	enter(lookup, "mm_struct");
	offsets->mm_users = member(lookup, "mm_users");
	offsets->mm_program = member(lookup, "exe_file");
	offsets->mm_break = member(lookup, "brk");
	enter(lookup, "task_struct");
	offsets->task_io_uring = optional_member(lookup, "io_uring");
	find_rseq(lookup, offsets);
}

// Only x86 counts the flushes of an address space's TLB entries.
static void find_constant_offsets(struct lookup *lookup, struct kernel_offsets *offsets)
{
	enter(lookup, "mm_struct");
	offsets->mm_id = optional_member(lookup, "context.ctx_id");
	offsets->mm_tlb_generation =
		offsets->mm_id ? optional_member(lookup, "context.tlb_gen") : 0;
	enter(lookup, "vm_area_struct");
	offsets->vma_anonymous = member(lookup, "anon_vma");
	enter(lookup, "inode");
	offsets->inode_links = member(lookup, "i_nlink");
	offsets->inode_writers = member(lookup, "i_writecount");
}

static void find_seccomp_offsets(struct lookup *lookup, struct kernel_offsets *offsets)
{
	__u32 seccomp;

	enter(lookup, "proc_inode");
	offsets->proc_inode_pid = member(lookup, "pid") - member(lookup, "vfs_inode");
	enter(lookup, "pid");
	offsets->pid_tasks = member(lookup, "tasks");
	enter(lookup, "task_struct");
	offsets->task_pid_links = member(lookup, "pid_links");
	seccomp = optional_member(lookup, "seccomp");
	enter(lookup, "seccomp");
	if (kernel_btf_member_offset(&lookup->btf, lookup->entered, "mode") < 0)
		return;
	offsets->task_seccomp_mode = seccomp + member(lookup, "mode");
	offsets->task_seccomp_filter = seccomp + member(lookup, "filter");
	enter(lookup, "action_cache");
	if (kernel_btf_member_offset(&lookup->btf, lookup->entered, "allow_native"))
		return;
	enter(lookup, "seccomp_filter");
	offsets->filter_allowed_calls = optional_member(lookup, "cache");
}

static void find_offsets(struct lookup *lookup, struct kernel_offsets *offsets)
{
	enter(lookup, "task_struct");
	offsets->task_comm = member(lookup, "comm");
	offsets->task_tid = member(lookup, "pid");
	offsets->task_tgid = member(lookup, "tgid");
	offsets->task_leader = member(lookup, "group_leader");
	offsets->task_pid = member(lookup, "thread_pid");
	offsets->task_ptrace = member(lookup, "ptrace");
	offsets->task_files = member(lookup, "files");
	offsets->task_flags = member(lookup, "flags");
	offsets->task_start_time = member(lookup, "start_time");
	offsets->task_cred = member(lookup, "cred");
	offsets->task_mm = member(lookup, "mm");
	offsets->task_signal = member(lookup, "signal");
	offsets->task_state = member(lookup, "__state");
	offsets->task_runtime = member(lookup, "se.sum_exec_runtime");
	offsets->task_run_delay = optional_member(lookup, "sched_info.run_delay");
#ifdef __x86_64__
	offsets->task_fs_base = offsets->task_tls = member(lookup, "thread");
	enter(lookup, "thread_struct");
	offsets->task_fs_base += member(lookup, "fsbase");
	offsets->task_tls += member(lookup, "tls_array");
#else
	offsets->task_fs_base = member(lookup, "thread");
	enter(lookup, "thread_struct");
	offsets->task_fs_base += member(lookup, "uw"); // its first word is the thread pointer
#endif
	enter(lookup, "cred");
	offsets->cred_uid = member(lookup, "uid");
	// A task begins with its thread_info.
	enter(lookup, "thread_info");
#ifdef __x86_64__
	offsets->task_abi = member(lookup, "status");
#else
	offsets->task_abi = member(lookup, "flags");
#endif
	enter(lookup, "signal_struct");
	offsets->signal_live = member(lookup, "live");
	offsets->signal_flags = member(lookup, "flags");
	offsets->signal_exec_task = member(lookup, "group_exec_task");
	enter(lookup, "pid");
	offsets->pid_level = member(lookup, "level");
	offsets->pid_numbers = member(lookup, "numbers");
	enter(lookup, "upid");
	offsets->upid_namespace = member(lookup, "ns");
	offsets->upid_size = lookup->entered ? lookup->entered->size : 0;
	enter(lookup, "pid_namespace");
	offsets->namespace_inode = member(lookup, "ns");
	enter(lookup, "ns_common");
	offsets->namespace_inode += member(lookup, "inum");
	enter(lookup, "mm_struct");
	offsets->mm_tree_root = member(lookup, "mm_mt");
	enter(lookup, "maple_tree");
	offsets->mm_tree_root += member(lookup, "ma_root");
	enter(lookup, "vm_area_struct");
	offsets->vma_end = member(lookup, "vm_end");
	offsets->vma_start = member(lookup, "vm_start");
	offsets->vma_file = member(lookup, "vm_file");
	offsets->vma_flags = member(lookup, "vm_flags");
	offsets->vma_page_offset = member(lookup, "vm_pgoff");
	enter(lookup, "files_struct");
	offsets->files_table = member(lookup, "fdt");
	offsets->files_next_fd = member(lookup, "next_fd");
	enter(lookup, "fdtable");
	offsets->table_files = member(lookup, "fd");
	enter(lookup, "file");
	offsets->file_inode = member(lookup, "f_inode");
	offsets->file_position = member(lookup, "f_pos");
	enter(lookup, "inode");
	offsets->inode_number = member(lookup, "i_ino");
	offsets->inode_mode = member(lookup, "i_mode");
	offsets->inode_super_block = member(lookup, "i_sb");
	enter(lookup, "super_block");
	offsets->super_block_magic = member(lookup, "s_magic");
	// A cgroup begins with its own cgroup_subsys_state, so that one's parent is a cgroup too.
	enter(lookup, "cgroup_subsys_state");
	offsets->cgroup_parent = member(lookup, "parent");
	enter(lookup, "cgroup");
	offsets->cgroup_node = member(lookup, "kn");
	enter(lookup, "kernfs_node");
	offsets->node_id = member(lookup, "id");
	enter(lookup, "irqaction");
	offsets->irq_action_name = member(lookup, "name");
}

int offsets_parse(struct kernel_offsets *offsets, const void *btf, size_t size)
{
	struct lookup lookup = { 0 };
	int error = kernel_btf_index(&lookup.btf, btf, size);

	if (error)
		return error;
	find_offsets(&lookup, offsets);
	find_permit_offsets(&lookup, offsets);
	find_constant_offsets(&lookup, offsets);
	find_seccomp_offsets(&lookup, offsets);
	kernel_btf_free(&lookup.btf);
	return lookup.has_failed ? -ENOENT : 0;
}

int offsets_read(struct kernel_offsets *offsets)
{
	AUTO_CLOSE int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	void *mapped = MAP_FAILED, *copy = NULL;
	struct diag_message why;
	struct stat status;
	size_t size = 0;
	int result;

	// It can be mapped from Linux 6.16 on.
	if (fd >= 0 && fstat(fd, &status) == 0) {
		size = status.st_size;
		mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	}
	if (mapped == MAP_FAILED && !(copy = read_file_at(AT_FDCWD, KERNEL_BTF, &size)))
		return diag_errno("cannot read " KERNEL_BTF
				  ": %m; mount /sys, and use a kernel with CONFIG_DEBUG_INFO_BTF");
	result = diag_captured(&why, offsets_parse(offsets, copy ?: mapped, size));
	if (result)
		diag_note("cannot use " KERNEL_BTF
			  ": %s; use a newer usdtprobe, or report this with the kernel's version",
			  why.text);
	if (!copy)
		munmap(mapped, size);
	free(copy);
	return result;
}
