// usage: pager missing|minor|fuse|plain|literal [busy]
// A thread that serves a page of this process fires pager:page(its address, 5) before it answers,
// so whoever waits there for the page waits for ever. The page reads "hello". With `plain` it is an
// ordinary untouched page, and with `literal` one of this program.
// With `busy`, other threads keep the mmap lock contended.
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sdt.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { ROUNDS = 50, BUSY_THREADS = 3, PAGE_MAX = 65536 };

static _Alignas(PAGE_MAX) char content[PAGE_MAX] = "hello";
static const _Alignas(PAGE_MAX) char literal[PAGE_MAX] = "hello";
static char *volatile page;
static size_t page_size;
static int server_fd;

static long must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	must(-pthread_create(&thread, NULL, run, argument), "pthread_create");
}

static void fire(void)
{
	char *address = page;

	// Or else gcc for arm64 names the variable by a label that the linker drops.
	__asm__("" : "+r"(address));
	STAP_PROBE2(pager, page, address, 5);
}

static void *churn_mappings(void *unused)
{
	for (;;)
		munmap(mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       1 << 16);
	return unused;
}

static void *serve_faults(void *is_minor)
{
	struct uffd_msg message;

	while (read(server_fd, &message, sizeof message) > 0) {
		struct uffdio_range range = { (uintptr_t)page, page_size };

		fire();
		if (is_minor)
			ioctl(server_fd, UFFDIO_CONTINUE,
			      &(struct uffdio_continue){ .range = range });
		else
			ioctl(server_fd, UFFDIO_COPY,
			      &(struct uffdio_copy){ .dst = range.start,
						     .src = (uintptr_t)content,
						     .len = page_size });
	}
	return NULL;
}

static void map_file(int fd)
{
	page = mmap(NULL, page_size, PROT_READ, MAP_SHARED, fd, 0);
	must(-(page == MAP_FAILED), "mmap");
}

static void map_memory_file(void)
{
	int fd = (int)must(memfd_create("page", 0), "memfd_create");

	must(write(fd, content, page_size), "write");
	map_file(fd);
}

static void map_userfaultfd_page(bool is_minor)
{
	struct uffdio_register request = { .mode = is_minor ? UFFDIO_REGISTER_MODE_MINOR
							    : UFFDIO_REGISTER_MODE_MISSING };

	if (is_minor)
		map_memory_file();
	else
		page = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
	request.range = (struct uffdio_range){ (uintptr_t)page, page_size };
	server_fd = (int)must(syscall(SYS_userfaultfd, 0), "userfaultfd");
	must(ioctl(server_fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }), "UFFDIO_API");
	must(ioctl(server_fd, UFFDIO_REGISTER, &request), "UFFDIO_REGISTER");
	start_thread(serve_faults, is_minor ? content : NULL);
}

static void reply(const struct fuse_in_header *request, const void *body, size_t size)
{
	struct fuse_out_header header = { sizeof header + size, body ? 0 : -ENOSYS,
					  request->unique };

	must(writev(server_fd,
		    (struct iovec[]){ { &header, sizeof header }, { (void *)body, size } }, 2),
	     "writev");
}

// The file system is a single file.
static void *serve_file(void *unused)
{
	static struct fuse_in_header request[4096];
	struct fuse_init_out init = { .major = FUSE_KERNEL_VERSION, .minor = 31 };
	struct fuse_attr_out status = { .attr = { .ino = 1, .size = page_size, .mode = S_IFREG } };

	while (read(server_fd, request, sizeof request) > 0) {
		if (request->opcode == FUSE_INIT) {
			reply(request, &init, sizeof init);
		} else if (request->opcode == FUSE_GETATTR) {
			reply(request, &status, sizeof status);
		} else if (request->opcode == FUSE_READ) {
			fire();
			reply(request, content, page_size);
		} else {
			reply(request, NULL, 0);
		}
	}
	return unused;
}

// The mount is in a namespace of its own, and ends with the process.
static int map_fuse_page(void)
{
	char options[80];
	int fd;

	must(unshare(CLONE_NEWNS), "unshare");
	must(mount("", "/", "", MS_REC | MS_PRIVATE, NULL), "mount");
	close((int)must(creat("served", 0600), "creat"));
	server_fd = (int)must(open("/dev/fuse", O_RDWR), "/dev/fuse");
	snprintf(options, sizeof options, "fd=%d,rootmode=100000,user_id=0,group_id=0", server_fd);
	must(mount("pager", "served", "fuse", 0, options), "mount");
	start_thread(serve_file, NULL);
	fd = (int)must(open("served", O_RDONLY), "served");
	// After one refused flush the kernel sends no more. Else a process that died would wait for
	// its own server, and could not be killed.
	close(dup(fd));
	must(fstat(fd, &(struct stat){ 0 }), "fstat"); // tells the kernel the size
	map_file(fd);
	return fd;
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";
	bool is_ordinary = strcmp(kind, "plain") == 0 || strcmp(kind, "literal") == 0;
	int fuse_file = -1;

	page_size = sysconf(_SC_PAGESIZE);
	if (strcmp(kind, "fuse") == 0)
		fuse_file = map_fuse_page();
	else if (strcmp(kind, "literal") == 0)
		page = (char *)literal;
	else if (is_ordinary)
		map_memory_file();
	else
		map_userfaultfd_page(strcmp(kind, "minor") == 0);
	// Neighbours that differ stay apart, so the kernel's tree of mappings gets several levels.
	for (int i = 0; i < 2000; i++)
		must(-(mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			    0) == MAP_FAILED),
		     "mmap");
	for (int i = 0; argc > 2 && i < BUSY_THREADS; i++)
		start_thread(churn_mappings, NULL);
	for (int round = 0; round < ROUNDS; round++) {
		must(madvise(page, page_size, MADV_DONTNEED), "madvise");
		if (fuse_file >= 0)
			posix_fadvise(fuse_file, 0, 0, POSIX_FADV_DONTNEED);
		if (is_ordinary)
			fire();
		if (strcmp(page, "hello") != 0)
			errx(1, "the page is wrong");
	}
	return 0;
}
