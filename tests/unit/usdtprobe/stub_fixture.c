#ifdef __x86_64__
#include "stub_fixture.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <sys/mman.h>

struct stubs *tested_stubs;
static struct stub_copy copies[4];
static size_t copy_count;

static void *map_at(void *place, size_t size, int protection, int flags, int fd)
{
	void *start = mmap(place, size, protection, flags | (place ? MAP_FIXED : 0), fd, 0);

	cr_assert_neq(start, MAP_FAILED);
	return start;
}

static uint64_t vdso_clock(void)
{
	return (uint64_t)dlsym(dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD),
			       "__vdso_clock_gettime");
}

struct stub_copy *stub_add_copy(pid_t pid)
{
	struct stub_code code = stub_code();
	size_t window_size = stubs_window_size(tested_stubs);
	struct stub_copy *copy = &copies[copy_count++];
	AUTO_CLOSE int fd = memfd_create("window", 0);
	char *private_page;

	copy->size = code.size + STUB_PAGE + window_size;
	copy->start = map_at(NULL, copy->size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
	private_page = copy->start + code.size;
	memcpy(copy->start, code.bytes, code.size);
	cr_assert_eq(mprotect(copy->start, code.size, PROT_READ | PROT_EXEC), 0);
	cr_assert_eq(madvise(private_page, STUB_PAGE, MADV_WIPEONFORK), 0);
	cr_assert_eq(ftruncate(fd, (off_t)window_size), 0);
	copy->memory = map_at(private_page + STUB_PAGE, window_size, PROT_READ | PROT_WRITE,
			      MAP_SHARED, fd);
	cr_assert_eq(stubs_add(tested_stubs, &copy->window, fd,
			       &(struct stub_process){ pid, getpid(), vdso_clock() },
			       (uint8_t *)private_page),
		     0);
	stubs_sync(tested_stubs, copy->window, 0, machine_plan(tested)->steps.count,
		   (uint64_t)stub_fire, &EVERY_CALL);
	return copy;
}

struct stub_copy *stub_start(bool follows)
{
	const struct plan *plan = machine_plan(tested);
	struct backend *uprobes = machine_backend(tested);

	memcpy(uprobes->control->steps, plan->steps.items, plan->steps.count * sizeof(struct step));
	memcpy(uprobes->control->constants, plan->constants.bytes, plan->constants.size);
	tested_stubs = stubs_new(uprobes, plan, follows);
	tested->other_backend = stubs_backend(tested_stubs);
	return stub_add_copy(getpid());
}

void stub_stop(void)
{
	stubs_free(tested_stubs);
	tested_stubs = NULL;
	for (; copy_count; copy_count--)
		munmap(copies[copy_count - 1].start, copies[copy_count - 1].size);
	machine_stop();
}

const void *stub_thunk(const struct stub_copy *copy, int site)
{
	struct __attribute__((packed)) {
		uint8_t step_down[5], call[6], jump[5];
		struct stub_site site;
		uint8_t step_up[8], ret, padding[7];
		const void *entry;
	} thunk = { .step_down = { 0x48, 0x8d, 0x64, 0x24, 0x80 },
		    .call = { 0xff, 0x15, 5 + sizeof thunk.site + 16 },
		    .jump = { 0xe9, sizeof thunk.site },
		    .site = { (uint64_t)stub_fire, site, stubs_run_tag(tested_stubs) },
		    .step_up = { 0x48, 0x8d, 0xa4, 0x24, 0x80 },
		    .ret = 0xc3,
		    .entry = copy->start + stub_code().entry };
	void *page = map_at(NULL, STUB_PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1);

	cr_assert_geq(site, 0);
	return memcpy(page, &thunk, sizeof thunk);
}

__asm__(".pushsection .text\n"
	".globl stub_fire\n"
	"stub_fire:\n"
	"	push %r15\n"
	"	push %r14\n"
	"	mov %rsi, %r15\n"
	"	mov %rdx, %r14\n"
	"	call *%rdi\n"
	"	pop %r14\n"
	"	pop %r15\n"
	"	ret\n"
	".popsection");
#endif
