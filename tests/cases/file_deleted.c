// A program that deletes itself, and puts another build of its library in the place of the one it uses.
// build: gcc -O2 -DLIBRARY -fPIC -shared -o libcase.so "$SRC" && gcc -O0 -DLIBRARY -fPIC -shared -Wl,-z,noseparate-code -o newer.so "$SRC" && gcc -O2 -o case "$SRC" -L. -lcase -Wl,-rpath,'$ORIGIN'
// probe: demo:hit
#include <stdio.h>
#include <sys/sdt.h>

void fire(int n);

#ifdef LIBRARY
void fire(int n)
{
	STAP_PROBE1(demo, hit, n);
}
#else
int main(void)
{
	if (remove("case") || rename("newer.so", "libcase.so"))
		return 1;
	getchar();
	STAP_PROBE1(demo, hit, 1);
	fire(2);
	puts("[1]\n[2]");
	return 0;
}
#endif
