// Linked into the static usdtprobe alone, which can count on nothing of the machine that it is
// copied to.
#include <curses.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// glibc's own versions of the next three load that machine's NSS modules, which are built for
// another libc.

static struct passwd *find_user(const char *name, uid_t uid)
{
	FILE *file = fopen("/etc/passwd", "re");
	struct passwd *user;

	if (!file)
		return NULL;
	while ((user = fgetpwent(file)))
		if (name ? strcmp(user->pw_name, name) == 0 : user->pw_uid == uid)
			break;
	fclose(file);
	return user;
}

struct passwd *getpwnam(const char *name)
{
	return find_user(name, 0);
}

struct passwd *getpwuid(uid_t uid)
{
	return find_user(NULL, uid);
}

int initgroups(const char *user, gid_t group)
{
	static gid_t groups[NGROUPS_MAX];
	FILE *file = fopen("/etc/group", "re");
	size_t count = 0;

	groups[count++] = group;
	for (const struct group *entry; file && (entry = fgetgrent(file));)
		for (char **member = entry->gr_mem; *member && count < NGROUPS_MAX; member++)
			if (entry->gr_gid != group && strcmp(*member, user) == 0)
				groups[count++] = entry->gr_gid;
	if (file)
		fclose(file);
	return setgroups(count, groups);
}

// The linker's --wrap gives these names.
void *wrap_dlopen(const char *file, int mode) __asm__("__wrap_dlopen");
SCREEN *real_newterm(const char *type, FILE *output, FILE *input) __asm__("__real_newterm");
SCREEN *wrap_newterm(const char *type, FILE *output, FILE *input) __asm__("__wrap_newterm");

// libtraceevent's plugins and libdw's debuginfod client are built for another libc too.
__attribute__((used)) void *wrap_dlopen(const char *file, int mode)
{
	(void)file;
	(void)mode;
	return NULL;
}

// Without a terminal database, the terminal is taken for an xterm.
__attribute__((used)) SCREEN *wrap_newterm(const char *type, FILE *output, FILE *input)
{
	SCREEN *screen = real_newterm(type, output, input);

	if (screen)
		return screen;
	setenv("TERMINFO", XTERM_TERMINFO, true);
	return real_newterm("xterm", output, input);
}
