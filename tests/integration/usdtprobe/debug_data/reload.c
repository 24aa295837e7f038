// Built as a program, and with -DFIRST as two libraries. The second library takes the first one's
// number among those with thread-locals, while the thread still has the first one's block.
#include <dlfcn.h>
#include <sys/sdt.h>

#ifdef FIRST
__thread long counter = FIRST;

void look(void)
{
	STAP_PROBE(reload, look);
}

void count(void)
{
	counter++;
}
#else
static void *use(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*look)(void) = dlsym(library, "look"), (*count)(void) = dlsym(library, "count");

	look();
	count();
	look();
	return library;
}

int main(void)
{
	dlclose(use("./one.so"));

	void *second = use("./two.so");
	void (*look)(void) = dlsym(second, "look");

	// The thread is now behind the dynamic linker, but not behind the second library.
	dlopen("./one.so", RTLD_NOW);
	look();
	return 0;
}
#endif
