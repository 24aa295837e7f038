// Fires probes as other projects do, and some with unusual names, sizes and arguments.
#include <stdint.h>
#include <string.h>
#include <sys/sdt.h>

// The provider and the name are text for the assembler.
#define NAMED(provider, name)                                                               \
	__asm__ volatile("1: nop\n.pushsection .note.stapsdt,\"\",\"note\"\n.balign 4\n"    \
			 ".4byte 8, 3f-2f, 3\n.asciz \"stapsdt\"\n2: .8byte 1b, 0, 0\n"     \
			 ".asciz \"" provider "\", \"" name "\", \"-4@%0\"\n3: .balign 4\n" \
			 ".popsection" ::"r"(++number))

static void fire_names(void)
{
	int number = 0;

	NAMED("odd", "Cart::add");
	NAMED("odd", "two words ");
	NAMED("odd", "a*");
	NAMED("odd", "ab");
	NAMED("odd", "row[1]");
	NAMED("odd", "operator()");
	NAMED("odd", "\\033[0m\\n\\377");
	NAMED("odd", "back\\\\n");
	NAMED("\\\"odd\\\"", "\\\"quoted\\\"");
	NAMED("tracepoint", "hit");
	NAMED("-o:", "#1");
}

int main(void)
{
	volatile size_t six = 6;
	volatile long large = 5000000000;
	volatile intptr_t no_fd = -1;

	STAP_PROBE3(cache, set, 7, "user:1", 6);
	STAP_PROBE3(cache, set, 8, "user:2", 6);
	STAP_PROBE2(cache, grow, large, 0);
	STAP_PROBE1(cache, drop, (int)six);
	STAP_PROBE1(cache, drop, large);

	STAP_PROBE5(memcached, command__set, 7, "user:1first", 6, 5, 1L);
	STAP_PROBE5(memcached, command__set, 7, "user:1other", six, 5, 2L);
	STAP_PROBE5(mysql, query__start, "select 1", six, "shop", "app", "localhost");
	STAP_PROBE2(libvirt, rpc_socket_send_fd, &six, (uintptr_t)no_fd);
	STAP_PROBE3(sssd, sdap_parse_entry, "cn", "admins and more", six);
	fire_names();
	return 0;
}
