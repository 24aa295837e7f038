// Types that casts and provider files can use without declaring them. Debug data comes first.

struct timespec {
	long tv_sec, tv_nsec;
};

struct timeval {
	long tv_sec, tv_usec;
};

struct iovec {
	void *iov_base;
	size_t iov_len;
};

struct pollfd {
	int fd;
	short events, revents;
};

struct sockaddr {
	sa_family_t sa_family;
	unsigned char sa_data[14];
};

struct sockaddr_storage {
	sa_family_t ss_family;
	union {
		unsigned char ss_bytes[120];
		long ss_alignment;
	};
};

struct in_addr {
	in_addr_t s_addr;
};

struct sockaddr_in {
	sa_family_t sin_family;
	in_port_t sin_port;
	struct in_addr sin_addr;
	unsigned char sin_zero[8];
};

struct __attribute__((aligned(4))) in6_addr {
	uint8_t s6_addr[16];
};

struct sockaddr_in6 {
	sa_family_t sin6_family;
	in_port_t sin6_port;
	uint32_t sin6_flowinfo;
	struct in6_addr sin6_addr;
	uint32_t sin6_scope_id;
};

struct sockaddr_un {
	sa_family_t sun_family;
	char sun_path[108];
};

// These are libstdc++'s.
namespace std
{
struct string {
	string();
	char *_M_dataplus;
	size_t _M_string_length;
	char _M_local_buf[16];
};

struct string_view {
	string_view();
	size_t _M_len;
	const char *_M_str;
};
} // namespace std
