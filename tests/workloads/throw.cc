// g++ -O2 -fomit-frame-pointer throw.cc -o throw
// libstdcxx:throw 15 hits (10 St13runtime_error, 5 St12out_of_range), catch 15. arg1 = type_info*,
// name at *(arg1+8). Stack of the 10: __cxa_throw, level3, level2, level1, main (truth: gdb -batch
// -ex 'catch throw' -ex run -ex bt).
#include <cstdio>
#include <stdexcept>
#include <vector>
volatile int sink;
#define F __attribute__((noipa))
F void level3(int i)
{
	if (i >= 0)
		throw std::runtime_error("boom");
	sink++;
}
F void level2(int i)
{
	level3(i);
	sink++;
}
F void level1(int i)
{
	level2(i);
	sink++;
}
F void lookup(std::vector<int> &v)
{
	sink = v.at(9);
}
int main(int argc, char **)
{
	if (argc > 1) {
		puts("READY");
		fflush(stdout);
		getchar();
	}
	int n = 0;
	std::vector<int> v(1);
	for (int i = 0; i < 10; i++)
		try {
			level1(i);
		} catch (std::exception &) {
			n++;
		}
	for (int i = 0; i < 5; i++)
		try {
			lookup(v);
		} catch (std::exception &) {
			n++;
		}
	printf("TRUTH caught=%d\n", n);
	fflush(stdout);
	if (argc > 1)
		getchar();
}
