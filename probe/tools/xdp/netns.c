#include "tools/xdp/netns.h"

#include "common/memory.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/net_namespace.h>
#include <linux/rtnetlink.h>
#include <sched.h>
#include <stdint.h>
#include <sys/socket.h>

// The reply's attribute of that type, which is an id, or -1. Attributes follow `fixed_size` bytes.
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
	    (left = recv(fd, &reply, sizeof reply, 0)) < NLMSG_HDRLEN ||
	    reply.header.nlmsg_type == NLMSG_ERROR)
		return -1;
	left -= (ssize_t)NLMSG_SPACE(fixed_size);
	for (; RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left))
		if (attribute->rta_type == type)
			return *(int *)RTA_DATA(attribute);
	return -1;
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
	netns->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (netns->socket >= 0 && (netns->devices = if_nameindex()))
		return 0;
	close_pointee(&netns->socket);
	return -1;
}

// A socket stays in the namespace that it was made in.
static int visit(struct netns *netns, int fd)
{
	AUTO_CLOSE int home = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	int status;

	// The first call shows that we may come back.
	if (setns(home, CLONE_NEWNET) || setns(fd, CLONE_NEWNET))
		return -1;
	status = netns_open_own(netns);
	if (setns(home, CLONE_NEWNET)) {
		diag_note("cannot return to the network namespace: %m; run again");
		exit(EXIT_FAILURE);
	}
	return status;
}

// The kernel gives the id of an open namespace, but opens none by its id.
int netns_open(struct netns *netns, int id)
{
	glob_t paths = { 0 };
	int status = -1;

	glob("{/proc/[0-9]*/ns/net,/run/netns/*}", GLOB_BRACE | GLOB_NOSORT, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		AUTO_CLOSE int fd = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC);

		if (fd >= 0 && id_of(fd) == id) {
			status = visit(netns, fd);
			break;
		}
	}
	globfree(&paths);
	return status;
}

void netns_close(struct netns *netns)
{
	close(netns->socket);
	if_freenameindex(netns->devices);
}
