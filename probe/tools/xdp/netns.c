#include "tools/xdp/netns.h"

#include "common/memory.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/net_namespace.h>
#include <linux/rtnetlink.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <sys/socket.h>

// Returns the namespace id in the reply's attribute of that type, or -ENOENT if there is none. The
// attributes follow a header of `fixed_size` bytes.
static int ask_for_id(const struct nlmsghdr *request, size_t fixed_size, int type)
{
	AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	union {
		struct nlmsghdr header;
		char bytes[32768];
	} reply;
	struct rtattr *attribute = (void *)(reply.bytes + NLMSG_SPACE(fixed_size));
	ssize_t left;

	if (fd < 0 || send(fd, request, request->nlmsg_len, 0) < 0 ||
	    (left = recv(fd, &reply, sizeof reply, 0)) < 0)
		return -errno;
	if (left < NLMSG_HDRLEN)
		return -EBADMSG;
	if (reply.header.nlmsg_type == NLMSG_ERROR)
		return ((struct nlmsgerr *)NLMSG_DATA(&reply.header))->error ?: -EBADMSG;
	left -= (ssize_t)NLMSG_SPACE(fixed_size);
	for (; RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left))
		if (attribute->rta_type == type && *(int *)RTA_DATA(attribute) >= 0)
			return *(int *)RTA_DATA(attribute);
	return -ENOENT;
}

int netns_id_of_link(int ifindex)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} request = { { .nlmsg_len = sizeof request,
			.nlmsg_type = RTM_GETLINK,
			.nlmsg_flags = NLM_F_REQUEST },
		      { .ifi_index = ifindex } };

	return ask_for_id(&request.header, sizeof request.link, IFLA_LINK_NETNSID);
}

static int id_of(int netns)
{
	struct {
		struct nlmsghdr header;
		uint32_t family; // a struct rtgenmsg and its padding
		struct rtattr attribute;
		int fd;
	} request = { { .nlmsg_len = sizeof request,
			.nlmsg_type = RTM_GETNSID,
			.nlmsg_flags = NLM_F_REQUEST },
		      AF_UNSPEC,
		      { RTA_LENGTH(sizeof netns), NETNSA_FD },
		      netns };

	return ask_for_id(&request.header, sizeof request.family, NETNSA_NSID);
}

int netns_open_own(struct netns *netns)
{
	int error;

	netns->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (netns->socket >= 0 && (netns->devices = if_nameindex()))
		return 0;
	error = -errno;
	close_pointee(&netns->socket);
	return error;
}

struct visit {
	struct netns *netns;
	int fd, error;
};

static void *enter_and_open(void *argument)
{
	struct visit *visit = argument;

	visit->error = setns(visit->fd, CLONE_NEWNET) ? -errno : netns_open_own(visit->netns);
	return NULL;
}

// A socket stays in the namespace that it was created in. A short-lived thread enters the namespace
// to create it, so the caller never leaves its own and cannot fail to get back.
static int open_inside(struct netns *netns, int fd)
{
	struct visit visit = { .netns = netns, .fd = fd };
	pthread_t thread;
	int error = -pthread_create(&thread, NULL, enter_and_open, &visit);

	if (error)
		return error;
	pthread_join(thread, NULL);
	return visit.error;
}

// The kernel cannot open a namespace by its id. It can only tell the id of an open one, so this
// tries each namespace that a process or 'ip netns' holds.
int netns_open(struct netns *netns, int id)
{
	glob_t paths = { 0 };
	int error = -ENOENT;

	glob("{/proc/[0-9]*/ns/net,/run/netns/*}", GLOB_BRACE | GLOB_NOSORT, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		AUTO_CLOSE int fd = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC);

		if (fd >= 0 && id_of(fd) == id) {
			error = open_inside(netns, fd);
			break;
		}
	}
	globfree(&paths);
	return error;
}

void netns_close(struct netns *netns)
{
	close(netns->socket);
	if_freenameindex(netns->devices);
}
