#include "common/tracefs.h"

#include "common/memory.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>

int tracefs_open_root(void)
{
	// An existing mount comes first, as using it needs no CAP_SYS_ADMIN.
	int root = open("/sys/kernel/tracing", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int context = -1;
	struct statfs filesystem;

	if (root >= 0 && fstatfs(root, &filesystem) == 0 && filesystem.f_type == TRACEFS_MAGIC)
		return root;
	close_pointee(&root);
	context = fsopen("tracefs", FSOPEN_CLOEXEC);
	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) ||
	    (root = fsmount(context, FSMOUNT_CLOEXEC, 0)) < 0)
		return diag_errno(
			"cannot reach tracefs: %m; run with sudo, or mount it readably at "
			"/sys/kernel/tracing");
	return root;
}
