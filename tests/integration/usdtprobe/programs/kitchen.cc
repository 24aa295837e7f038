// Serves six orders. kitchen.d declares its types, for a build that has no debug data.
#include <arpa/inet.h>
#include <cerrno>
#include <fcntl.h>
#include <string>
#include <string_view>
#include <sys/sdt.h>

enum Course { STARTER, MAIN, DESSERT };
enum Extras { SALT = 1, PEPPER = 2, OIL = 4 };

struct Order {
	int id;
	const char *guest;
	char table[6];
	Course course;
	unsigned extras : 3;
	double price;
	short minutes[2];
	std::string note;
};

extern "C" __attribute__((noinline)) int cook(const Order *order)
{
	return order->id % 3 ? 0 : -ETIMEDOUT;
}

int main()
{
	sockaddr_in peer{ AF_INET, htons(8080), { htonl(INADDR_LOOPBACK) }, {} };
	std::string_view dish("soup of the day", 4);

	for (int id = 1; id <= 6; id++) {
		Order order{ id,	 id % 2 ? "ann" : "bo;\"b\"",
			     "patio",	 Course(id % 3),
			     SALT | OIL, 1.25 * id,
			     { 5, 10 },	 "no nuts" };

		STAP_PROBE4(kitchen, order__start, &order, &peer, &dish, &cook);
		int error = cook(&order);
		order.minutes[1] += id;
		STAP_PROBE2(kitchen, order__done, &order, -error);
	}
	return open("/no/such/file", O_RDONLY) >= 0;
}
