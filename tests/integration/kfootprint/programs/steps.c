// Does what its arguments say, one step after another, so that a test knows what it reaches.
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void *run(void *steps);

static void check(long result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
}

// Says so, then waits for a byte. The end of the input ends the program.
static void wait_for_input(void)
{
	char byte;

	check(write(STDOUT_FILENO, "waiting\n", 8), "write");
	if (read(STDIN_FILENO, &byte, 1) != 1)
		_exit(EXIT_SUCCESS);
}

static void read_file(const char *path)
{
	int fd = open(path, O_RDONLY);
	char text[4096];

	check(fd, path);
	check(read(fd, text, sizeof text), path);
	close(fd);
}

static void write_zero(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0600);

	check(fd, path);
	check(write(fd, "0", 1), path);
	close(fd);
}

// The datagram is delivered by a softirq that runs in this thread.
static void send_to_self(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr *generic = (struct sockaddr *)&address;
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	socklen_t size = sizeof address;
	char byte = 0;

	check(bind(fd, generic, size), "bind");
	check(getsockname(fd, generic, &size), "getsockname");
	check(sendto(fd, &byte, 1, 0, generic, size), "sendto");
	check(recv(fd, &byte, 1, 0), "recv");
	close(fd);
}

static void touch_memory(void)
{
	size_t size = 1 << 16;
	char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(memory == MAP_FAILED ? -1 : 0, "mmap");
	memset(memory, 1, size);
	munmap(memory, size);
}

static void spin(long turns)
{
	for (volatile long turn = 0; turn < turns; turn++)
		;
}

static void call_as_i386(long number)
{
#ifdef __x86_64__
	__asm__ volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
#else
	errx(EXIT_FAILURE, "no i386 call %ld on this machine", number);
#endif
}

// These hand the remaining steps to someone else. Returns whether the step was one of them.
static int hand_over(char **step)
{
	pthread_t thread;

	if (strcmp(*step, "thread") == 0) {
		check(-pthread_create(&thread, NULL, run, step + 1), "thread");
		pthread_join(thread, NULL);
	} else if (strcmp(*step, "fork") == 0 || strcmp(*step, "orphan") == 0) {
		pid_t child = fork();

		check(child, "fork");
		if (child == 0)
			run(step + 1);
		else if (**step == 'f')
			waitpid(child, NULL, 0);
	} else if (strcmp(*step, "exec") == 0) {
		check(execv("/proc/self/exe", step), "exec");
	} else if (strncmp(*step, "times=", 6) == 0) {
		for (long count = atol(*step + 6); count; count--)
			run(step + 1);
	} else {
		return 0;
	}
	return 1;
}

static void take_step(const char *step)
{
	const char *value = strchr(step, '=') ? strchr(step, '=') + 1 : "";

	if (strcmp(step, "wait") == 0)
		wait_for_input();
	else if (strcmp(step, "udp") == 0)
		send_to_self();
	else if (strcmp(step, "memory") == 0)
		touch_memory();
	else if (strncmp(step, "read=", 5) == 0)
		read_file(value);
	else if (strncmp(step, "write=", 6) == 0)
		write_zero(value);
	else if (strncmp(step, "call=", 5) == 0)
		syscall(atol(value), 0, 0, 0, 0, 0, 0);
	else if (strncmp(step, "i386=", 5) == 0)
		call_as_i386(atol(value));
	else if (strncmp(step, "socket=", 7) == 0)
		check(socket(atoi(value), SOCK_SEQPACKET, 0), step);
	else if (strncmp(step, "spin=", 5) == 0)
		spin(atol(value));
	else if (strcmp(step, "getsid") == 0)
		getsid(0);
	else if (strcmp(step, "getpgid") == 0)
		getpgid(0);
	else if (strcmp(step, "sched_yield") == 0)
		sched_yield();
	else
		errx(EXIT_FAILURE, "unknown step %s", step);
}

static void *run(void *steps)
{
	for (char **step = steps; *step && !hand_over(step); step++)
		take_step(*step);
	return NULL;
}

int main(int argc, char **argv)
{
	(void)argc;
	run(argv + 1);
	return EXIT_SUCCESS;
}
