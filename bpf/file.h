// Facts about one of the kernel's open files.
#pragma once

#include "bpf/base.h"

static __always_inline __u64 file_system_of(__u64 file)
{
	return kernel_word(kernel_word(file + settings.offsets.file_inode) +
			   settings.offsets.inode_super_block);
}

static __always_inline __u64 magic_of(__u64 file)
{
	return kernel_word(file_system_of(file) + settings.offsets.super_block_magic);
}

// A memfd has no links, and the kernel does not count its maker among its writers.
static __always_inline bool may_have_writer(__u64 file)
{
	enum { TMPFS_MAGIC = 0x01021994 };
	__u64 inode = kernel_word(file + settings.offsets.file_inode);

	return (__s32)kernel_word(inode + settings.offsets.inode_writers) > 0 ||
	       (!(__u32)kernel_word(inode + settings.offsets.inode_links) &&
		magic_of(file) == TMPFS_MAGIC);
}
