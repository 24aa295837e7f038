// A small C++ service: classes with bases, namespaces, references and strings.
#include "subject.h"

#include <array>
#include <atomic>
#include <memory>
#include <netinet/in.h>
#include <string>
#include <string_view>
#include <vector>

enum Action { FETCH, STORE, ERASE };
enum Options { DURABLE = 1, QUIET = 2, URGENT = 4 };

struct Order {
	int number;
	const char *customer;
	char grade[8];
	long cents;
	double kilos;
};

namespace shop
{
enum class State : unsigned char { Open = 1, Closed = 200 };

int open_count = 3;

struct Named {
	virtual ~Named() = default;
	std::string name = "a name that is too long to be kept inline";
};

struct Counted {
	long served = 12;
	unsigned is_busy : 1, queue : 9;
};

template <typename Content, unsigned long count> struct Box {
	Content contents[count];
};

Box<unsigned long, 2> box = { { 5, 6 } };

class Till : public Named, public Counted
{
      public:
	Till() : Counted{ 12, 1, 300 }
	{
	}
	void serve(const Order &order, const std::string &note);
	static int till_count;

      private:
	State state = State::Closed;
};

int Till::till_count = 2;

SEPARATE void Till::serve(const Order &order, const std::string &note)
{
	HERE(serve);
	KEEP(this);
	KEEP(&order);
	KEEP(&note);
}

struct Asset {
	int serial = 71;
};

struct Device : virtual Asset {
	int watts = 72;
};

struct Scanner : virtual Device {
	int dots = 73;
	void scan();
};

struct Printer : virtual Device {
	int pages = 74;
};

// Its bases lie elsewhere than in a Scanner of its own.
struct Copier : Printer, Scanner {
	std::vector<Order> jobs{ { 1, "bob", "", 10, 0 }, { 2, "eve", "", 20, 0 }, {} };
	std::unique_ptr<Order> owned{ new Order{ 3, "ida", "", 30, 0 } }, none;
	std::shared_ptr<Asset> shared = std::make_shared<Asset>();
	std::array<short, 3> trays{ 4, 5, 6 };
	std::atomic<int> copies{ 75 };
	std::atomic<bool> is_on{ true };
	std::atomic<Order *> current{ owned.get() };
};

Copier *copier;

SEPARATE void Scanner::scan()
{
	HERE(scan);
	KEEP(this);
}
} // namespace shop

int open_count = 99, served = 98, serial = 97;

SEPARATE void take(Order *order, Action action, sockaddr_in *peer, std::string_view path,
		   Options options)
{
	STAP_PROBE3(subject, take, order, action, peer);
	KEEP(path.data());
	KEEP(path.size());
	KEEP(options);
}

int main()
{
	sockaddr_in peer{ AF_INET, htons(8080), { htonl(INADDR_LOOPBACK) }, {} };
	Order order{ 7, "alice", "gold", 70, 1.5 };
	shop::Till till;

	take(&order, Action(hide(STORE)), &peer, std::string_view("/orders?secret", hide(7)),
	     Options(hide(DURABLE | URGENT)));
	till.serve(order, "short");
	shop::copier = new shop::Copier;
	shop::copier->jobs.pop_back();
	shop::copier->scan();
}
