// The linker folds two identical functions into one, and may leave two notes for its one site.
// build: gcc -O2 -fno-ipa-icf -ffunction-sections -fuse-ld=lld -Wl,--icf=all -o case "$SRC"
// probe: demo:hit
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((noipa)) static void one(int n)
{
	STAP_PROBE1(demo, hit, n);
}

__attribute__((noipa)) static void other(int n)
{
	STAP_PROBE1(demo, hit, n);
}

int main(void)
{
	getchar();
	one(1);
	other(2);
	puts("[1]\n[2]");
	return 0;
}
