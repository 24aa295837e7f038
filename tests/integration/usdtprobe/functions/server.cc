// Serves 20 requests. Every fifth is slow in compress(), which then fails, and every fourth throws
// through two frames. It prints "15 served, 5 rejected, 20 released".
#include <cstdio>
#include <stdexcept>
#include <string>
#include <unistd.h>

#define KEPT __attribute__((noinline))

struct Request {
	int id;
	const char *user;
};

static volatile int released;

KEPT int compress(Request *request)
{
	usleep(request->id % 5 ? 0 : 20000);
	return request->id % 5 ? 0 : -1;
}

namespace app
{
namespace
{
KEPT void audit(int id)
{
	__asm__ volatile("" : : "r"(id));
}
} // namespace

template <typename T, typename U> KEPT T widen(U value)
{
	__asm__ volatile("" : "+r"(value));
	return value;
}

struct Lease {
	KEPT ~Lease()
	{
		released = released + 1;
	}
};

struct Handler {
	KEPT void validate(const Request &request);
	KEPT std::string describe(const Request &request);
	KEPT bool operator()(Request *request);
};

void Handler::validate(const Request &request)
{
	if (request.id % 4 == 0)
		throw std::invalid_argument("rejected");
}

std::string Handler::describe(const Request &request)
{
	Lease lease;

	validate(request);
	return request.user;
}

bool Handler::operator()(Request *request)
{
	compress(request);
	try {
		return !describe(*request).empty();
	} catch (const std::invalid_argument &) {
		audit(request->id);
		return false;
	}
}
} // namespace app

int main()
{
	app::Handler handler;
	long served = 0;

	for (int id = 1; id <= 20; id++) {
		Request request = { id, id % 2 ? "alice" : "bob" };

		served += app::widen<long, int>(handler(&request));
	}
	printf("%ld served, %ld rejected, %d released\n", served, 20 - served, released);
}
