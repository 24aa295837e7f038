#include "target/rouser.h"

#include "common/memory.h"
#include "common/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

enum { PATIENCE_MS = 2 };

static _Noreturn void keep_rousing(int pidfd, int fd)
{
	enum { OWNER, WORK };
	struct pollfd polled[] = { { OWNER, POLLIN, 0 }, { WORK, POLLIN, 0 } };

	fd = fcntl(fd, F_DUPFD, WORK + 1);
	dup2(pidfd, OWNER);
	dup2(fd, WORK);
	close_range(WORK + 1, ~0U, 0);
	while (poll(polled, LENGTH(polled), -1) > 0 && !poll(&polled[OWNER], 1, PATIENCE_MS))
		if (poll(&polled[WORK], 1, 0))
			pidfd_send_signal(OWNER, SIGCONT, NULL, 0);
	_exit(EXIT_SUCCESS);
}

pid_t rouser_start(int fd)
{
	AUTO_CLOSE int pidfd = pidfd_open(getpid(), 0);
	pid_t pid = pidfd < 0 ? -errno : worker_fork("usdt-rouser");

	if (!pid)
		keep_rousing(pidfd, fd);
	return pid;
}

void rouser_finish(pid_t rouser)
{
	if (rouser > 0 && !kill(rouser, SIGKILL))
		TEMP_FAILURE_RETRY(waitpid(rouser, NULL, 0));
}
