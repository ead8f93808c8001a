#include "cli/page_file.h"
#include "analyze/report/html/html.h"
#include "cli/cli.h"
#include "cli/names.h"

#include <strings.h>
#include <sys/stat.h>

int cli_check_page_path(const char *command, const char **path)
{
	if (!**path || **path == '-')
		return cli_usage_error(command, "--html needs a file name");
	return cli_expand_name(command, path);
}

static bool holds_other_data(const char *path)
{
	char head[sizeof(HB_DOCTYPE)] = "";
	struct stat info;

	if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
		return false;

	FILE *file = fopen(path, "re");
	bool is_page = file && fgets(head, sizeof(head), file) && strcasecmp(head, HB_DOCTYPE) == 0;
	if (file)
		fclose(file);
	return !is_page;
}

int cli_open_page(struct hb_output *page, const char *path, struct hb_error *err)
{
	if (!path)
		return 0;
	/* As in 'advise --html trace.dat PROFILE_DIR', which lacks the name of the page. */
	if (holds_other_data(path))
		return hb_fail(err, EEXIST,
			       "%s: exists and is no HTML page; give --html another name, or "
			       "remove it first",
			       path);
	return hb_output_open_for(page, "--html", path, 0666, err);
}
