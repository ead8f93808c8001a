#include "peers.h"
#include "thread.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/*
 * Ranks poll, as a futex would show in the trace as one rank waking another. A transfer takes
 * longer than this, so no rank sleeps past the end of a collective.
 */
#define POLL_NS (400 * HB_NS_PER_US)
#define START_DELAY_NS (10 * POLL_NS)
/* For a rank that was killed or never started. */
#define PATIENCE_S 30

struct member {
	_Atomic int64_t ready_ns;
	atomic_size_t nr_done; /* being ready counts as one, and so does each post */
	atomic_bool has_joined;
	atomic_bool has_left;
};

struct lab_board {
	_Atomic int64_t shape;
	struct member members[LAB_MAX_RANKS];
	struct lab_post posts[]; /* by collective, then rank */
};

static int map_board(struct lab_peers *peers, struct hb_error *err)
{
	const char *path = peers->options->job_path;
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0)
		return hb_fail(err, errno, "cannot open %s: %s", path, strerror(errno));

	off_t size = lseek(fd, 0, SEEK_END);

	if (size != 0 && size != (off_t)peers->size) {
		close(fd);
		return hb_fail(err, EEXIST, "%s is not this job's; name a new file with --job",
			       path);
	}
	void *board = ftruncate(fd, (off_t)peers->size) < 0
			      ? MAP_FAILED
			      : mmap(NULL, peers->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	int code = errno;

	close(fd);
	if (board == MAP_FAILED)
		return hb_fail(err, code, "cannot share %s: %s", path, strerror(code));
	peers->board = board;
	return 0;
}

int lab_peers_open(struct lab_peers *peers, const struct lab_options *options, struct hb_error *err)
{
	int64_t nr_posts = options->nr_steps * options->nr_collectives * options->nr_ranks;
	int64_t shape = options->nr_steps << 32 | options->nr_collectives << 8 | options->nr_ranks;
	int64_t found = 0;

	peers->options = options;
	if (!options->job_path)
		return 0;
	peers->size = sizeof(struct lab_board) + (size_t)nr_posts * sizeof(struct lab_post);
	HB_TRY(map_board(peers, err));
	if (!atomic_compare_exchange_strong(&peers->board->shape, &found, shape) && found != shape)
		return hb_fail(err, EEXIST,
			       "all ranks need the same --ranks, --steps and --collectives");
	if (atomic_exchange(&peers->board->members[options->rank].has_joined, true))
		return hb_fail(err, EEXIST,
			       "%s has had a rank %" PRId64 " already; name a new file with --job",
			       options->job_path, options->rank);
	peers->is_member = true;
	return 0;
}

void lab_peers_close(struct lab_peers *peers)
{
	if (peers->is_member)
		peers->board->members[peers->options->rank].has_left = true;
	if (peers->board)
		munmap(peers->board, peers->size);
}

static int await_all(const struct lab_peers *peers, size_t nr_done, struct hb_error *err)
{
	int64_t deadline_ns = lab_now_ns() + PATIENCE_S * HB_NS_PER_S;

	for (int rank = 0; rank < peers->options->nr_ranks; rank++) {
		const struct member *member = &peers->board->members[rank];

		/* In this order, since a rank may post and leave between the two readings. */
		for (bool has_left; has_left = member->has_left, member->nr_done < nr_done;) {
			if (has_left)
				return hb_fail(err, EPIPE, "rank %d has left the job", rank);
			if (lab_now_ns() > deadline_ns)
				return hb_fail(err, ETIMEDOUT, "rank %d has been silent for %d s",
					       rank, PATIENCE_S);
			lab_sleep_until(lab_now_ns() + lab_scaled_ns(peers->options, POLL_NS));
		}
	}
	return 0;
}

int lab_peers_start(struct lab_peers *peers, struct hb_error *err)
{
	if (!peers->board)
		return 0;
	struct member *members = peers->board->members;
	int64_t last_ns = 0;

	members[peers->options->rank].ready_ns = lab_now_ns();
	members[peers->options->rank].nr_done++;
	HB_TRY(await_all(peers, 1, err));
	for (int rank = 0; rank < peers->options->nr_ranks; rank++)
		last_ns = hb_max(last_ns, members[rank].ready_ns);
	lab_sleep_until(last_ns + lab_scaled_ns(peers->options, START_DELAY_NS));
	return 0;
}

void lab_peers_post(struct lab_peers *peers, struct lab_post post)
{
	const struct lab_options *options = peers->options;
	struct member *own = &peers->board->members[options->rank];

	peers->board->posts[(own->nr_done - 1) * options->nr_ranks + options->rank] = post;
	own->nr_done++;
}

int lab_peers_await(struct lab_peers *peers, size_t number, const struct lab_post **out,
		    struct hb_error *err)
{
	*out = &peers->board->posts[number * peers->options->nr_ranks];
	return await_all(peers, number + 2, err);
}
