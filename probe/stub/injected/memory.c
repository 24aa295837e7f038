#include "stub/injected/memory.h"

#include "stub/injected/thread.h"

#include <asm/errno.h>

static bool range_has(__u64 range, __u64 address)
{
	return address / TEXT_PAGE - (range >> RANGE_SIZE_BITS) < range % (1ULL << RANGE_SIZE_BITS);
}

static struct known_file file_with(__u64 ip)
{
	for (int i = 0; i < KNOWN_FILES; i++) {
		struct known_file file = READ_ONCE(window.files[i]);

		if (!file.read_only || range_has(file.read_only, ip))
			return file;
	}
	return (struct known_file){ 0, 0 };
}

static void remember_page(__u64 page, __u64 ip)
{
	struct known_page *known = known_page_for(page, ip);

	known->streak = 0;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	known->address = page;
	known->ip = ip;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	known->streak = slot->thread.streak;
}

// The call reads its set of signals before it refuses to do anything with them.
static bool is_readable(__u64 page)
{
	return system_call(__NR_rt_sigprocmask, -1, (long)page, 0, sizeof(__u64), 0) == -EINVAL;
}

// To bring a page in could wait for a userfaultfd or a FUSE server, which may be this very thread.
static bool is_in_memory(__u64 page)
{
	__u8 state = 0;

	if (is_known_page(page, 0))
		return true;
	if (system_call(__NR_mincore, (long)page, 1, (long)&state, 0, 0) || !(state & 1))
		return false;
	remember_page(page, 0);
	return true;
}

// Returns how many bytes it has put in slot->copy. The call leaves the memory of devices alone.
static __u64 copy_by_kernel(__u64 address)
{
	struct bytes to = { slot->copy.bytes, COPY_SIZE }, from = rest_of_page(address);
	long size = system_call(__NR_process_vm_readv, thread_with_ids()->tid, (long)&to, 1,
				(long)&from, 1);

	return size < 0 ? 0 : size;
}

static bool has_copy_of(__u64 address)
{
	return slot->copy.use_count == slot->scratch.use_count &&
	       address - slot->copy.address < slot->copy.size;
}

static bool is_on_top_of_stack(__u64 address)
{
	__u64 sp = slot->scratch.registers[MACHINE_SP];

	return address >= sp - RED_ZONE && address <= ((sp - 1) | (TEXT_PAGE - 1));
}

// The machine tries a bad pointer in several ways.
static bool has_failed_at(__u64 start)
{
	return slot->copy.use_count == slot->scratch.use_count && slot->copy.address == start &&
	       !slot->copy.size;
}

struct bytes find_bytes(__u64 address)
{
	enum { CACHE_LINE = 64 };
	__u64 page = address - address % TEXT_PAGE, start = address - address % CACHE_LINE;
	__u64 ip = slot->scratch.registers[MACHINE_IP];
	struct memory_copy *copy = &slot->copy;

	if (is_on_top_of_stack(address))
		return rest_of_page(address);
	if (!has_copy_of(address) && !has_failed_at(start)) {
		struct known_file file = file_with(ip);

		if (range_has(file.read_only, address) && is_readable(page)) {
			remember_page(page, ip);
			return rest_of_page(address);
		}
		copy->size = range_has(file.whole, address) || is_in_memory(page)
				     ? copy_by_kernel(start)
				     : 0;
		copy->address = start;
		copy->use_count = slot->scratch.use_count;
		restart_gap();
	}
	if (!has_copy_of(address))
		return (struct bytes){ NULL, 0 };
	return (struct bytes){ copy->bytes + (address - copy->address) % COPY_SIZE,
			       at_most(copy->address + copy->size - address, COPY_SIZE) };
}
