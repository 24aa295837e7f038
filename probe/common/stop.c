#include "common/stop.h"

#include "common/clock.h"
#include "common/memory.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/time.h>

static const int handled[] = { SIGINT, SIGTERM, SIGHUP, SIGALRM, SIGPIPE, SIGXFSZ };
static struct sigaction inherited[LENGTH(handled)];
static _Atomic(uint32_t *) shared_flag;
static atomic_bool requested, is_time_up;
static atomic_int requesting_signal;
static int event_fd = -1;

static void set_alarm(uint64_t first_ns, time_t repeat_s)
{
	uint64_t us = (first_ns + 999) / 1000;
	struct itimerval timer = { .it_value = { (time_t)(us / 1000000), (long)(us % 1000000) },
				   .it_interval = { repeat_s, 0 } };

	setitimer(ITIMER_REAL, &timer, NULL);
}

void stop_request(void)
{
	uint32_t *flag = shared_flag;
	int saved_errno = errno;

	requested = true;
	if (flag)
		__atomic_store_n(flag, 1, __ATOMIC_SEQ_CST);
	eventfd_write(event_fd, 1);
	errno = saved_errno;
}

void stop_request_by(int signal)
{
	if (signal == SIGALRM && !requested)
		is_time_up = true;
	stop_request();
	if (signal != SIGALRM && !atomic_exchange(&requesting_signal, signal))
		set_alarm(NS_PER_S, 1);
}

void stop_init(void)
{
	event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	for (size_t i = 0; i < LENGTH(handled); i++) {
		bool ignored = handled[i] == SIGPIPE || handled[i] == SIGXFSZ;
		struct sigaction action = { .sa_handler = ignored ? SIG_IGN : stop_request_by };

		sigaction(handled[i], &action, &inherited[i]);
		if (handled[i] == SIGHUP && inherited[i].sa_handler == SIG_IGN) // under nohup
			sigaction(SIGHUP, &inherited[i], NULL);
	}
}

void stop_restore_signals(void)
{
	for (size_t i = 0; i < LENGTH(handled); i++)
		sigaction(handled[i], &inherited[i], NULL);
}

void stop_share_flag(uint32_t *flag)
{
	shared_flag = flag;
	if (requested)
		stop_request();
}

void stop_after(uint64_t ns)
{
	if (!requested)
		set_alarm(ns, 0);
}

bool stop_requested(void)
{
	return requested;
}

int stop_signal(void)
{
	return requesting_signal;
}

bool stop_time_is_up(void)
{
	return is_time_up;
}

int stop_fd(void)
{
	return event_fd;
}
