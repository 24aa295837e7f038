// Dumps its stack from within __cxa_throw. gcc moves the throw to a clone, Stock::take.cold.
#include "capture.h"

#include <exception>
#include <stdexcept>

volatile int count;

namespace shop
{
template <typename Item> struct Stock {
	__attribute__((noinline)) static void take(Item wanted)
	{
		if (wanted > count)
			throw std::out_of_range("sold out");
		count = 0;
	}
};
} // namespace shop

__attribute__((noinline)) void order(int wanted, const char *)
{
	shop::Stock<long>::take(wanted);
	count = 0;
}

int main(int argc, char **argv)
{
	std::set_terminate(capture);
	order(argc, argv[0]);
	return count;
}
