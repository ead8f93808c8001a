/* Faults from the limits of a cgroup, for the guest. */
#include "mechanism.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PERIOD_US 100000
#define MIN_QUOTA_US 1000
#define CHUNK_SIZE ((size_t)128 << 10)
#define NR_CACHED_CHUNKS 12
#define NR_CHUNKS (16 * NR_CACHED_CHUNKS)
/* Reclaim visits every descendant, which is why hosts with many dead cgroups stall in it. */
#define NR_DESCENDANTS 400
#define NR_WARM_UP_HITS 4

struct cgroup {
	const char *dir; /* NULL until joined */
	char *chunks;
	size_t nr_used;
	int64_t warm_up_ns; /* of stalls before the job began */
};

HB_PRINTF(4, 5)
static int set(const char *dir, const char *file, struct hb_error *err, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	snprintf(path, sizeof(path), "%s/%s", dir, file);

	int fd = open(path, O_WRONLY);

	va_start(arguments, format);
	int code = fd < 0 || vdprintf(fd, format, arguments) < 0 ? errno : 0;
	va_end(arguments);
	if (fd >= 0)
		close(fd);
	if (code)
		return hb_fail(err, LAB_CANNOT_RUN_HERE,
			       "cannot write %s: %s; enable the cpu and memory controllers in its "
			       "parent, in scripts/guest",
			       path, strerror(code));
	return 0;
}

/* The number after the first @key, which is "" for a file of one number; or HB_UNKNOWN. */
static int64_t get(const char *dir, const char *file, const char *key)
{
	int64_t value = HB_UNKNOWN;
	char text[PATH_MAX];

	snprintf(text, sizeof(text), "%s/%s", dir, file);

	FILE *in = fopen(text, "re");

	if (!in)
		return HB_UNKNOWN;
	while (value == HB_UNKNOWN && fgets(text, sizeof(text), in)) {
		const char *found = strstr(text, key);

		if (found)
			value = strtoll(found + strlen(key), NULL, 10);
	}
	fclose(in);
	return value;
}

static int64_t ns_of(int64_t us)
{
	return us == HB_UNKNOWN ? HB_UNKNOWN : us * HB_NS_PER_US;
}

/* It must be new, so that no other program's limits are ever changed. */
static int create(const char *dir, struct hb_error *err)
{
	if (mkdir(dir, 0755) < 0)
		return hb_fail(err, errno, "cannot create the cgroup %s: %s", dir, strerror(errno));
	return 0;
}

static int join(struct lab_fault *fault, const struct lab_run *run, struct hb_error *err)
{
	const char *dir = run->options->cgroup_dir;

	if (!dir)
		return hb_fail(err, LAB_CANNOT_RUN_HERE,
			       "%s needs a cgroup; run it in scripts/guest with --cgroup",
			       fault->scenario->name);
	HB_TRY(create(dir, err));
	HB_TRY(set(dir, "cgroup.procs", err, "%d", getpid()));
	((struct cgroup *)fault->state)->dir = dir;
	return 0;
}

static int start_quota(struct lab_fault *fault, struct lab_run *run, struct hb_error *err)
{
	/* A step's CPU time then takes a burst longer to earn than the step would last. */
	int64_t quota_us =
		PERIOD_US * run->ideal_step_cpu_ns / (run->ideal_step_ns + fault->burst_ns);

	HB_TRY(join(fault, run, err));
	if (fault->is_fixed)
		return 0;
	return set(run->options->cgroup_dir, "cpu.max", err, "%" PRId64 " %d",
		   hb_max(quota_us, MIN_QUOTA_US), PERIOD_US);
}

static int stop_quota(struct lab_fault *fault, struct hb_error *err)
{
	const struct cgroup *cgroup = fault->state;

	if (!cgroup->dir)
		return 0;
	fault->limit_hits = get(cgroup->dir, "cpu.stat", "nr_throttled ");
	fault->limited_ns = ns_of(get(cgroup->dir, "cpu.stat", "throttled_usec "));
	/* Writing the results would take long. */
	return set(cgroup->dir, "cpu.max", err, "max");
}

const struct lab_mechanism lab_quota = {
	.state_size = sizeof(struct cgroup),
	.start = start_quota,
	.stop = stop_quota,
};

/* Lazily freed pages can be reclaimed with neither a disk nor swap. */
static void use_chunk(struct cgroup *cgroup)
{
	char *chunk = cgroup->chunks + cgroup->nr_used++ % NR_CHUNKS * CHUNK_SIZE;

	/* It fills the pages without a trap for each, which an emulator is slow over. */
	mlock(chunk, CHUNK_SIZE);
	munlock(chunk, CHUNK_SIZE);
	madvise(chunk, CHUNK_SIZE, MADV_FREE);
}

static int add_descendants(const char *dir, struct hb_error *err)
{
	char path[PATH_MAX];

	/* A cgroup with processes cannot hand its controllers down, so the job moves below. */
	snprintf(path, sizeof(path), "%s/job", dir);
	HB_TRY(create(path, err));
	HB_TRY(set(path, "cgroup.procs", err, "%d", getpid()));
	HB_TRY(set(dir, "cgroup.subtree_control", err, "+memory"));
	for (int i = 0; i < NR_DESCENDANTS; i++) {
		snprintf(path, sizeof(path), "%s/idle%d", dir, i);
		HB_TRY(create(path, err));
	}
	return 0;
}

static int start_reclaim(struct lab_fault *fault, struct lab_run *run, struct hb_error *err)
{
	struct cgroup *cgroup = fault->state;
	const char *dir = run->options->cgroup_dir;

	HB_TRY(join(fault, run, err));
	if (fault->is_fixed)
		return 0;
	HB_TRY(add_descendants(dir, err));

	void *chunks = mmap(NULL, NR_CHUNKS * CHUNK_SIZE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (chunks == MAP_FAILED)
		return -ENOMEM;
	cgroup->chunks = chunks;
	madvise(chunks, NR_CHUNKS * CHUNK_SIZE, MADV_NOHUGEPAGE);
	while (cgroup->nr_used < NR_CACHED_CHUNKS)
		use_chunk(cgroup);
	HB_TRY(set(dir, "memory.max", err, "%" PRId64, get(dir, "memory.current", "")));
	/* Charges made ahead, and memory that is freed late, leave some room at first. */
	while (cgroup->nr_used < NR_CHUNKS && get(dir, "memory.events", "max ") < NR_WARM_UP_HITS)
		use_chunk(cgroup);
	cgroup->warm_up_ns = ns_of(get(dir, "memory.pressure", "total="));
	return 0;
}

static void allocate_at_the_limit(struct lab_fault *fault, struct lab_job *job,
				  struct lab_call *call)
{
	int64_t start_ns = lab_now_ns();

	(void)job, (void)call;
	while (lab_now_ns() - start_ns < fault->burst_ns)
		use_chunk(fault->state);
	lab_log_burst_since(fault, start_ns, lab_now_ns() - start_ns);
}

static int stop_reclaim(struct lab_fault *fault, struct hb_error *err)
{
	const struct cgroup *cgroup = fault->state;

	if (!cgroup->chunks)
		return 0;
	fault->limit_hits = get(cgroup->dir, "memory.events", "max ");
	fault->limited_ns = ns_of(get(cgroup->dir, "memory.pressure", "total="));
	if (fault->limited_ns != HB_UNKNOWN)
		fault->limited_ns -= cgroup->warm_up_ns;
	munmap(cgroup->chunks, NR_CHUNKS * CHUNK_SIZE);
	/* The results need room. */
	return set(cgroup->dir, "memory.max", err, "max");
}

const struct lab_mechanism lab_reclaim = {
	.state_size = sizeof(struct cgroup),
	.start = start_reclaim,
	.site = LAB_IN_OP,
	.strike = allocate_at_the_limit,
	.stop = stop_reclaim,
};
