#include "core/file.h"
#include "core/parallel.h"
#include "core/text.h"
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#define NR_FILES 300
#define NR_LOOK_UPS 200

static char directory[] = "/tmp/hbtrace-test-XXXXXX";

static struct hb_label path_of(size_t index)
{
	return hb_label_of("%s/%zu.gz", directory, index);
}

/* Each file holds its index. */
static int open_and_check(void *unused, size_t index)
{
	struct hb_error err;
	size_t content;
	int fd;

	(void)unused;
	HB_TRY(hb_file_open_unpacked(path_of(index).text, &fd, &err));

	int64_t got = hb_read_at(fd, &content, sizeof(content), 0);
	close(fd);
	return got == sizeof(content) && content == index ? 0 : -EBADMSG;
}

/* The look-ups keep threads inside the list of copies while it grows. */
static int open_often(void *unused, size_t index)
{
	for (int i = 0; i < NR_LOOK_UPS; i++)
		HB_TRY(open_and_check(unused, index));
	return 0;
}

/* As the readers of several ranks do. */
TEST(no_copy_is_lost_when_files_are_unpacked_at_once)
{
	assert_non_null(mkdtemp(directory));
	for (size_t i = 0; i < NR_FILES; i++) {
		gzFile file = gzopen(path_of(i).text, "w");

		assert_int_equal(gzwrite(file, &i, sizeof(i)), sizeof(i));
		assert_int_equal(gzclose(file), Z_OK);
	}
	setenv("HBTRACE_THREADS", "16", 1);

	int status = hb_parallel_for(NR_FILES, open_often, NULL);
	for (size_t i = 0; i < NR_FILES; i++)
		unlink(path_of(i).text);
	rmdir(directory);
	assert_int_equal(status, 0);
	assert_int_equal(hb_parallel_for(NR_FILES, open_and_check, NULL), 0);
	hb_file_drop_copies();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_copy_is_lost_when_files_are_unpacked_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
