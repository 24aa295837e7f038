#include "stub/injected/memory.h"

#include "stub/injected/thread.h"

static __u64 page_of(__u64 address)
{
	return address - address % TEXT_PAGE;
}

static struct bytes rest_of_page(__u64 address)
{
	return (struct bytes){ (const char *)address, TEXT_PAGE - address % TEXT_PAGE };
}

static bool range_has(__u64 range, __u64 address)
{
	return address / TEXT_PAGE - (range >> RANGE_SIZE_BITS) < range % (1ULL << RANGE_SIZE_BITS);
}

static __always_inline struct known_file file_of_site(void)
{
	for (int i = 0; i < KNOWN_FILES; i++) {
		struct known_file file = READ_ONCE(window.files[i]);

		if (!file.read_only ||
		    range_has(file.read_only, slot->scratch.registers[MACHINE_IP]))
			return file;
	}
	return (struct known_file){ 0, 0 };
}

static __always_inline struct known_page *known_page_for(__u64 address)
{
	struct known_page *known = &slot->pages[address / TEXT_PAGE % KNOWN_PAGES];

	if (unlikely(known->address != page_of(address))) {
		known->permitted_at = known->in_memory_at = 0;
		known->backoff = (struct backoff){ 0, 0 };
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		known->address = page_of(address);
	}
	return known;
}

// To bring a page in could wait for a userfaultfd or a FUSE server, which may be this very thread.
// The file that has the running code is sure to answer.
static bool is_in_memory(struct known_page *known, bool is_in_own_file)
{
	__u8 state = 0;

	if (is_recent(known->in_memory_at))
		return true;
	if (!is_in_own_file &&
	    (system_call(__NR_mincore, (long)known->address, 1, (long)&state, 0, 0) ||
	     !(state & 1)))
		return false;
	known->in_memory_at = slot->now;
	return true;
}

// Returns how many bytes it has copied. The call leaves the memory of devices alone.
static __attribute__((noinline)) __u64 copy_by_kernel(void *to, __u64 size, __u64 address)
{
	struct bytes local = { to, size }, remote = rest_of_page(address);
	long copied = system_call(__NR_process_vm_readv, thread_with_ids()->tid, (long)&local, 1,
				  (long)&remote, 1);

	return copied < 0 ? 0 : copied;
}

// To keep constants takes two system calls, so that is done only for those that are read often.
static bool are_read_often(struct kept_constants *kept, __u64 start)
{
	enum { OFTEN = 4 };

	if (kept->wanted != start || !is_recent(kept->wanted_at)) {
		kept->wanted = start;
		kept->wanted_at = slot->now;
		kept->wanted_count = 0;
	}
	if (kept->address == start && slot->now - kept->permitted_at < window.permit_span * 9 / 8)
		return true;
	return ++kept->wanted_count >= OFTEN && !is_recent(kept->permitted_at);
}

static __attribute__((noinline)) bool keep_constants(__u64 address)
{
	struct kept_constants *kept = constants_for(address);
	__u64 start = address - address % KEPT_SIZE;

	if (!are_read_often(kept, start) || !permit_to_keep_copy(page_of(address)))
		return false;
	kept->permitted_at = 0;
	if (copy_by_kernel(kept->bytes, KEPT_SIZE, start) != KEPT_SIZE)
		return false;
	kept->address = start;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	kept->permitted_at = slot->now;
	return true;
}

static bool has_copy_of(__u64 address)
{
	return slot->copy.use_count == slot->scratch.use_count &&
	       address - slot->copy.address < slot->copy.size;
}

// The machine tries a bad pointer in several ways, and a long text piece by piece.
static bool has_copied_up_to(__u64 start)
{
	return slot->copy.use_count == slot->scratch.use_count &&
	       slot->copy.address + slot->copy.size == start;
}

static __always_inline void make_copy(__u64 start, struct known_file file)
{
	struct known_page *known = known_page_for(start);
	struct memory_copy *copy = &slot->copy;
	__u64 size =
		has_copied_up_to(start) ? at_most(COPY_SIZE, rest_of_page(start).size) : CACHE_LINE;

	if (!copy_with_permit(known, copy->bytes, size, start))
		size = is_in_memory(known, range_has(file.whole, start))
			       ? copy_by_kernel(copy->bytes, COPY_SIZE, start)
			       : 0;
	copy->size = size;
	copy->address = start;
	copy->use_count = slot->scratch.use_count;
}

static bool is_on_top_of_stack(__u64 address)
{
	__u64 sp = slot->scratch.registers[MACHINE_SP];

	return address >= sp - RED_ZONE && address <= ((sp - 1) | (TEXT_PAGE - 1));
}

struct bytes find_bytes(__u64 address)
{
	__u64 start = address - address % CACHE_LINE;
	const struct memory_copy *copy = &slot->copy;

	if (is_on_top_of_stack(address))
		return rest_of_page(address);
	if (!has_copy_of(address) && (copy->size || !has_copied_up_to(start))) {
		struct known_file file = file_of_site();

		if (range_has(file.read_only, address) && keep_constants(address))
			return kept_bytes_at(address);
		make_copy(start, file);
	}
	if (!has_copy_of(address))
		return (struct bytes){ NULL, 0 };
	return (struct bytes){ copy->bytes + (address - copy->address) % COPY_SIZE,
			       at_most(copy->address + copy->size - address, COPY_SIZE) };
}
